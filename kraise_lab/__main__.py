"""``python -m kraise_lab``."""

from kraise_lab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
