#!/usr/bin/env python
from lookupsite.cli import main

if __name__ == "__main__":
    main()
