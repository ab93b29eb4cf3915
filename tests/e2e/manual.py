"""The samples in the manual's pages."""

import re

from harness import ROOT


def samples(page, language):
    """The page's blocks of code in that language, in order."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
