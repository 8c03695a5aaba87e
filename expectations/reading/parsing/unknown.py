"""The usual ways in which a sensitive column says that the group is not known."""

import re

from expectations.spelling import folded

TELL = r"(say|answer|state|disclose|respond|specify|share|provide|report|(self[ ])?(identify|disclose))"
TOLD = r"(known|stated|disclosed|specified|provided|reported|recorded|given|answered|collected|declared|determined)"
# "None" and "other" are answers: to a question about religion or disability, the commonest ones.
SAYS_UNKNOWN = re.compile(
    rf"""(i[ ]|i'?d[ ]|i[ ]would[ ])?(prefer(s|red)?|rather|cho+ses?|wish)[ ](not|to[ ]not)([ ]to)?[ ]{TELL}
    |(i[ ])?(do|did|does)[ ]?(not|n'?t)[ ](know|((wish|want)[ ]to[ ])?{TELL})
    |(i[ ]|patient[ ])?(decline|refuse)[ds]?([ ]to[ ]{TELL})?
    |(\w+[ ])?(un|not[ ]){TOLD}|(\w+[ ])?(not[ ]|un)available|information[ ]not[ ]provided.*
    |no[ ](answer|response|data|information)|not[ ]applicable|missing|blank|withheld|opt(ed)?[ ]out|unk|pnts|n/a
    """,
    re.VERBOSE,
)


def says_unknown(level: str) -> bool:
    """Whether a level is one of the usual ways to say so, or several of them, as in "Unknown/Declined"."""
    words = " ".join(re.sub(r"[-_()\[\]]", " ", folded(level).removesuffix(".")).replace("’", "'").split())
    return bool(SAYS_UNKNOWN.fullmatch(words)) or all(map(SAYS_UNKNOWN.fullmatch, re.split(" ?/ ?| or |, ", words)))
