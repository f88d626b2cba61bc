"""`python -m unblur` runs the command."""

from unblur.cli import main

if __name__ == "__main__":
    main()
