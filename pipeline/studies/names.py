"""Quick to import, so that a misspelt name is refused before anything starts."""

from components.errors import UserError
from components.studies.catalogue import STUDIES
from components.studies.study import Study
from pipeline.schema import suggestion


def find_study(name: str) -> Study:
    if name.lower() not in STUDIES:
        raise UserError(f"There is no study named {name!r}. {suggestion(name, STUDIES)}")
    return STUDIES[name.lower()]
