"""Generation speed beside the peers. Run it with `nox -s bench`."""
