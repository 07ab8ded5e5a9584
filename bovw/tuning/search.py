"""A grid search that does shared work once."""

import warnings
from collections.abc import Iterator
from itertools import chain
from numbers import Real
from time import perf_counter
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from bovw._checks import check_range
from bovw._errors import BovwError
from bovw._runtime.progress import track
from bovw.features.base import DESCRIPTOR_BUDGET
from bovw.tuning.fold import Candidate, Fold, Outcome, grouped
from bovw.tuning.inputs import Inputs, Source, source_of
from bovw.tuning.results import report_failures, tabulate


class PipelineSearchCV(GridSearchCV):
    """`GridSearchCV`, with each stage that candidates share computed once.

    Within a fold, candidates whose pipelines begin alike share those fitted steps and their output.
    Across folds, only what involves no learning is shared: costly descriptors and decoded files.
    An estimator that is not a plain `Pipeline` is searched as `GridSearchCV` searches it.

    Parameters
    ----------
    estimator, param_grid, cv, scoring, refit, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.
    n_jobs : int or None
        Folds that run at once, on threads. None runs them in turn, each on all cores.
    verbose : int
        Show a progress bar.
    memory_budget : int
        Bytes of descriptors or pixels to keep across folds. What does not fit is computed again.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_
        As in `GridSearchCV`. A candidate's times include its shared stages in full.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        cv: Any = None,
        scoring: Any = None,
        *,
        n_jobs: int | None = None,
        refit: Any = True,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        memory_budget: int = DESCRIPTOR_BUDGET,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.memory_budget = memory_budget

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate. `groups` goes to the splitter, and `step__name` to that step."""
        if not self._can_share(params):
            return super().fit(X, y, **params)
        self._check_settings()
        X, y, groups = indexable(X, y, params.pop("groups", None))
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, groups))
        grid = list(ParameterGrid(self.param_grid))
        if not (splits and grid):
            raise BovwError("There is nothing to search: cv gave no splits, or the grid is empty.")
        inputs = Inputs(X, self.memory_budget, "Finding features" if self.verbose else None)
        outcomes = self._outcomes(grid, splits, inputs, y, params)
        caption = "Searching" if self.verbose else None
        self._choose(grid, list(track(outcomes, len(grid) * len(splits), caption)))
        if self.refit:
            self._refit(inputs, y, params)
        return self

    def _can_share(self, params: dict[str, Any]) -> bool:
        """Whether fitting step by step is all that `estimator.fit` would do."""
        if type(self.estimator) is not Pipeline or get_tags(self.estimator).input_tags.pairwise:
            return False
        if get_config()["enable_metadata_routing"]:
            return not params
        prefixes = tuple(f"{name}__" for name, _ in self.estimator.steps)
        return all(name == "groups" or name.startswith(prefixes) for name in params)

    def _check_settings(self) -> None:
        check_range("memory_budget", self.memory_budget, 0)
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise BovwError(f'error_score must be "raise" or a number, not {self.error_score!r}.')
        if isinstance(self.scoring, list | tuple | set | dict):
            self._check_refit_among(list(self.scoring))

    def _check_refit_among(self, metrics: list[str]) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise BovwError(
                f"With several metrics, refit must be one of {metrics}, a function or False, "
                f"not {self.refit!r}."
            )

    def _model(self, parameters: dict[str, Any]) -> Pipeline:
        return clone(self.estimator).set_params(**clone(parameters, safe=False))

    def _outcomes(
        self, grid: list[dict], splits: list[Any], inputs: Inputs, y: Any, params: dict[str, Any]
    ) -> Iterator[Outcome]:
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        settings = y, params, scorer, self.error_score, self.return_train_score
        folds = [Fold(i, train, test, *settings) for i, (train, test) in enumerate(splits)]
        candidates = [Candidate.of(i, self._model(point), point) for i, point in enumerate(grid)]
        families = grouped(candidates, lambda candidate: source_of(candidate.model))
        # Descriptors come last, so that they are still there for the refit.
        for source in sorted(families, key=lambda source: source.extractor is not None):
            yield from self._run(folds, families[source], inputs, source)

    def _run(
        self, folds: list[Fold], candidates: list[Candidate], inputs: Inputs, source: Source
    ) -> Iterator[Outcome]:
        inputs.prepare(source)
        if self.n_jobs is None:
            return chain.from_iterable(fold.run(candidates, inputs) for fold in folds)
        parallel = Parallel(
            self.n_jobs, prefer="threads", pre_dispatch=self.pre_dispatch, return_as="generator"
        )
        return chain.from_iterable(parallel(delayed(_listed)(f, candidates, inputs) for f in folds))

    def _choose(self, grid: list[dict], outcomes: list[Outcome]) -> None:
        report_failures(outcomes, self.error_score)
        self.cv_results_ = results = tabulate(grid, outcomes, self.error_score)
        self.n_splits_ = len(outcomes) // len(grid)
        self.scorer_ = self._scorers()
        self.multimetric_ = any(isinstance(each.scores["test"], dict) for each in outcomes)
        metrics = [key.removeprefix("rank_test_") for key in results if key.startswith("rank_")]
        if not all(np.isfinite(results[f"mean_test_{metric}"]).all() for metric in metrics):
            warnings.warn("One or more of the test scores are non-finite.", stacklevel=3)
        if self.multimetric_:
            self._check_refit_among(metrics)
            if not self.refit:
                return
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if self.best_index_ not in range(len(grid)):
                raise IndexError(f"refit returned {self.best_index_!r}, which is no candidate.")
        else:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = grid[self.best_index_]

    def _scorers(self) -> Any:
        scoring = self.scoring
        if isinstance(scoring, list | tuple | set):
            scoring = {name: name for name in scoring}
        if isinstance(scoring, dict):
            return {name: check_scoring(self.estimator, one) for name, one in scoring.items()}
        return check_scoring(self.estimator, scoring)

    def _refit(self, inputs: Inputs, y: Any, params: dict[str, Any]) -> None:
        model, began = self._model(self.best_params_), perf_counter()
        ready = inputs.source == source_of(model) and model.memory is None
        self.best_estimator_ = model.fit(inputs.prepared if ready else inputs.given, y, **params)
        self.refit_time_ = perf_counter() - began
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


def _listed(fold: Fold, candidates: list[Candidate], inputs: Inputs) -> list[Outcome]:
    return list(fold.run(candidates, inputs))
