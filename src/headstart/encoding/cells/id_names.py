"""Whether a column's name says that it holds ids."""

import re

_MARKED = re.compile(r"(?i:(^|[ _.-])id$|^id[ _.-])|[a-z\d]I[dD]$|^id[A-Z][a-z]")
_LAST_WORD = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)$")
# Any noun can come before "id", but few words end in it, so it is those that are listed.
# These end compounds too, as in "amountpaid" and "uricacid".
_ENDINGS = (
    "paid|acid|valid|lipid|solid|liquid|fluid|hybrid|humid|rapid|covid|medicaid|afraid|pyramid|"
    "orchid|(?<!m)grid|(?<!ge)(?<!vide)(?<!phot)(?<!rep)(?<!studi)(?<!scenari)(?<!portfoli)oid|"
    "(min|max|low|high|open|start|first|last|final|best|top|win|winning|my|n|num)(bid|kid)|"
    "(fin|financial|first|food|foreign|state)aid"
)
# These do not: "areaid", "jobid", "taskid", "schoolid" and "itemid" are ids.
_WORDS = (
    "aid|laid|maid|raid|said|braid|plaid|bid|outbid|forbid|kid|skid|lid|eyelid|mid|amid|rid|arid|"
    "did|hid|avid|david|madrid|vivid|livid|gravid|rigid|frigid|timid|tepid|lucid|placid|rancid|"
    "turbid|morbid|comorbid|candid|stupid|squid|quid|aphid|plasmid|resid"
)
_ORDINARY = re.compile(rf"(?i).*({_ENDINGS})|{_WORDS}")


def names_an_id(name: str) -> bool:
    """As `site_id`, `siteId`, `SITEID` and `siteid` do, and `paid` does not."""
    if _MARKED.search(name):
        return True
    last = _LAST_WORD.search(name)
    return bool(last and last[0].lower().endswith("id") and not _ORDINARY.fullmatch(last[0]))
