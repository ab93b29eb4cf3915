"""The cookbook's plugins, with the YAML that stands beside each."""

import yaml
from cassandra import Unavailable
from harness import BUILD, ROOT
from weaving import install


def recipe(host, name, **changes):
    """Installs an example, and returns its entry."""
    install(host, BUILD / f"examples/{name}.so", name)
    (entry,) = yaml.safe_load((ROOT / f"plugin/example/{name}/weft.yaml").read_text())["plugins"]
    return {**entry, **changes}


def succeeds(host, statement):
    try:
        return host.execute(statement) is not None
    except Unavailable:
        return False


def batch(*statements):
    return f"BEGIN UNLOGGED BATCH {'; '.join(statements)}; APPLY BATCH"
