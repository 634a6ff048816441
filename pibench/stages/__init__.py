"""The steps of a study. Each reads files and writes files, and can be run alone."""
