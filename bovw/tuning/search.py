"""A grid search that does shared work once. scikit-learn runs it and writes its results."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from bovw._checks import check_range
from bovw._errors import BovwError
from bovw._runtime.threads import runs_locally
from bovw.features.base import DESCRIPTOR_BUDGET
from bovw.images import checked_images
from bovw.tuning.folds import grouped_folds
from bovw.tuning.sharing import (
    GROUPS_FOR_STEPS,
    SharedWork,
    SharingPipeline,
    StopSearch,
    plan,
    reads_images,
)
from bovw.tuning.stages import Candidate


class PipelineSearchCV(GridSearchCV):
    """`GridSearchCV`, with each stage that candidates share computed once.

    Within a fold, candidates whose pipelines begin alike share those fitted steps and their rows.
    Across folds, only what involves no learning is shared: costly descriptors and decoded files.
    An estimator that is not a plain `Pipeline` shares nothing.

    With an explicit splitter and no `groups`, the results are those of `GridSearchCV`.

    Parameters
    ----------
    estimator, param_grid, scoring, refit, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.
    cv : int, splitter, iterable or None, default=None
        As in `GridSearchCV`, but a number of folds, 5 for None, never parts a group: neither the
        `groups` given to `fit`, nor the repeat shots that are found among the images.
    n_jobs : int or None, default=None
        Fits that run at once, on threads. None runs them in turn, each on all cores.
    verbose : int, default=0
        Show a progress bar.
    memory_budget : int, default=2**30
        Bytes of descriptors and pixels to keep; the rest is computed again. Shared rows wait in
        temporary files if, over all folds, they are larger than this.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_
        As in `GridSearchCV`. A candidate's mean times include its shared steps in full.
    fit_errors_ : dict
        For a `Pipeline`, why each failed candidate failed, under its row in `cv_results_`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from bovw import KNN, TfIdf
    >>> model = Pipeline([("weight", TfIdf()), ("classify", KNN())])
    >>> search = PipelineSearchCV(model, {"classify__n_neighbors": [3, 150]}, cv=3)
    >>> counts, labels = load_digits(return_X_y=True)
    >>> search.fit(counts[:300], labels[:300]).best_params_
    {'classify__n_neighbors': 3}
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
        """Score every candidate, and refit the best.

        Parameters
        ----------
        X, y
            The images or rows, and their labels.
        **params
            `groups` goes to the splitter and to each step that takes it, and `step__name` to that
            step. With metadata routing on, scikit-learn's requests decide.

        Returns
        -------
        self
        """
        check_range("memory_budget", self.memory_budget, 0)
        X, y, groups = indexable(X, y, params.get("groups"))
        cv = grouped_folds(self.cv, self.estimator, X, y, groups, self.verbose)
        with _replacing(self, cv=cv):
            if type(self.estimator) is Pipeline:
                return self._fit_sharing(X, y, params)
            # Without routing, a search has no way to pass `groups` to the estimator itself.
            routes = params.keys() == {"groups"} and _takes_groups(self.estimator)
            with config_context(enable_metadata_routing=routes or None):
                return super().fit(X, y, **params)

    def _fit_sharing(self, X: Any, y: Any, params: dict[str, Any]) -> Self:
        images = list(checked_images(X)) if reads_images(self.estimator) else []
        if images and getattr(X, "ndim", 1) > 2:
            X = images  # so that a fold's images are known again without being compared
        if params.get("groups") is not None and not get_config()["enable_metadata_routing"]:
            params = params | {GROUPS_FOR_STEPS: params["groups"]}
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        n_folds = cv.get_n_splits(X, y, params.get("groups"))
        n_jobs = self.n_jobs if self.n_jobs is not None and runs_locally() else 1
        sharing = _recast(self.estimator, SharingPipeline)
        caption = "Searching" if self.verbose else None
        sharing.work = SharedWork(images, self.memory_budget, n_folds, caption)
        try:
            with _replacing(self, estimator=sharing, cv=cv, n_jobs=n_jobs, verbose=0), sharing.work:
                super().fit(X, y, **params)
        except StopSearch as stop:
            raise stop.args[0] from None
        finally:
            sharing.work = None  # the default scorer keeps hold of this pipeline
        if self.refit:
            self.best_estimator_: Any = _recast(self.best_estimator_, Pipeline)
        return self

    def _run_search(
        self, evaluate_candidates: Callable[..., Any], callback_ctx: Any = None
    ) -> None:
        """scikit-learn's hook for choosing the order in which candidates are tried."""
        if isinstance(self.estimator, SharingPipeline):
            evaluate_candidates = partial(self._evaluate_by_branch, evaluate_candidates)
        context = {"callback_ctx": callback_ctx} if callback_ctx else {}  # new in version 1.9
        super()._run_search(evaluate_candidates, **context)

    def _evaluate_by_branch(self, evaluate: Callable[..., Any], grid: Any, **options: Any) -> None:
        points, n_folds = list(grid), self.estimator.work.n_folds
        models = [clone(self.estimator).set_params(**clone(point, safe=False)) for point in points]
        candidates = plan(models)
        with self.estimator.work.searching(len(points)):
            tried = [points[number] | {"candidate": one} for number, one in candidates.items()]
            try:
                results = evaluate(tried, **options)
            except ValueError:
                _raise_if_all_failed(list(candidates.values()), len(tried) * n_folds)
                raise
        self.fit_errors_ = {n: one.errors[0] for n, one in sorted(candidates.items()) if one.errors}
        _restore_grid(results, points, candidates, n_folds)


def _raise_if_all_failed(candidates: list[Candidate], n_fits: int) -> None:
    """Give the causes without the tracebacks that scikit-learn puts in its message."""
    errors = Counter(error for candidate in candidates for error in candidate.errors)
    if errors and errors.total() == n_fits:
        causes = " ".join(f"({count}×) {error}" for error, count in errors.items())
        raise BovwError(f"All the {n_fits} fits failed: {causes}") from None


def _restore_grid(
    results: dict[str, Any], points: list[dict], candidates: dict[int, Candidate], n_folds: int
) -> None:
    """Put `results` in the order of the grid, in place, before the search picks its winner."""
    results["mean_fit_time"] += [one.fit_seconds / n_folds for one in candidates.values()]
    results["mean_score_time"] += [one.score_seconds / n_folds for one in candidates.values()]
    del results["param_candidate"]
    rows = np.argsort(list(candidates))
    results |= {key: points if key == "params" else column[rows] for key, column in results.items()}


@contextmanager
def _replacing(owner: Any, **attributes: Any) -> Iterator[None]:
    """`GridSearchCV.fit` reads its settings from the search itself, so they are set for a while."""
    before = {name: getattr(owner, name) for name in attributes}
    vars(owner).update(attributes)
    try:
        yield
    finally:
        vars(owner).update(before)


def _takes_groups(estimator: Any) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))


def _recast(model: Pipeline, kind: type) -> Any:
    """The same steps and settings, callbacks among them, in a pipeline of another class."""
    recast = kind(model.steps)
    vars(recast).update({k: v for k, v in vars(model).items() if k not in vars(SharingPipeline)})
    return recast
