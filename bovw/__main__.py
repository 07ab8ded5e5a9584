"""`python -m bovw`."""

from bovw.cli import main

if __name__ == "__main__":
    main()
