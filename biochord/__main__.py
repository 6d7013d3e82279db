"""`python -m biochord`."""

from biochord.cli import main

if __name__ == "__main__":
    main()
