"""English cue phrases that reject, correct, add or accept a slot value.

The patterns run on a turn's masked form: lower-case tokens, each followed by a space, with no fillers or
apostrophes, in which each slot is `§`.
"""

import re
from collections.abc import Iterable

from turnsense.entities.lexer import fold_text, tokenise_text

MASK = "§"
_DETERMINER = r"(?:(?:the|any|a|an|some|extra|those|that|my|all|of) ){0,3}"
_PREPOSITION = r"(?:(?:on|at|in|to|for|from|with) )?"
# Up to four words of the same clause, none of which makes the value a bound, a reason or a request.
_SHORT_GAP = (
    r"(?:(?!(?:but|so|because|since|until|till|before|after|than|unless|except|just|only|i|we|and|now|by|"
    r"about|how|what|make|lets|please|miss|lose|cancel|change|wait|anymore)\b)[a-z]+ ){0,4}"
)
_NEGATED_VERB = (
    r"(?:dont|doesnt|do not|does not|didnt|did not|wouldnt|would not|no longer|never) (?:really )?"
    r"(?:want|wanna|like|fancy|eat|say|mean|ask for)|(?:dont|do not) (?:need|add|put|include|use)|"
    r"(?:id|would) (?:rather|prefer) not|not interested in|hate"
)
_UNAVAILABLE = (
    r"(?:cant|cannot|can not|couldnt|wont|(?:unable|not able|wont be able) to) "
    r"(?:do|make(?: it)?|come(?: in)?|go|attend|manage|be there)|"
    r"(?:im|am|were|are) (?:busy|working|away|unavailable|not (?:free|available|around))|i work"
)

# These end where the value starts.
EXCLUSION = re.compile(
    r"\b(?:without|except(?: for)?|excluding|exclude|sans|neither|nor|avoid|allergic to|no more|"
    r"(?:other|rather) than|instead of|in place of|(?:any|every)\w*(?: [a-z]+)? but|(?:with|but|and) no) "
    rf"{_PREPOSITION}{_DETERMINER}(?:[$£€] )?$|"
    rf"\b(?:{_NEGATED_VERB}) {_SHORT_GAP}(?:[$£€] )?$|"
    rf"(?<!\bwhy )(?<!\bif )(?<!\bis )(?<!\bwas )(?<!\bare )(?<!\bits )(?<!\bstill )"
    rf"\bnot {_PREPOSITION}{_DETERMINER}(?:[$£€] )?$|"
    r"\b(?:(?:its|thats|(?:it|that|name) (?:is|was)) not|(?:it|that|name) (?:isnt|wasnt)) (?:[$£€] )?$"
)
UNAVAILABILITY = re.compile(rf"\b(?:{_UNAVAILABLE}) (?:it )?{_PREPOSITION}{_DETERMINER}$")
BARE_NO = re.compile(r"\bno (?:extra )?$")
OMISSION = re.compile(rf"\b(?:hold|skip|minus|leave (?:out|off)) {_DETERMINER}$")
REMOVAL = re.compile(
    rf"\b(?:remove|drop|delete|lose|forget(?: about)?|scratch|scrap|ditch|cancel|get rid of|"
    rf"take (?:off|out|away)) {_DETERMINER}$"
)
SPLIT_REMOVAL = re.compile(rf"\b(?:take|leave|keep|cross|knock) {_DETERMINER}$")
REPLACEMENT = re.compile(
    rf"\b(?:(?:replace|swap|switch|change|exchange|trade)(?: out)? {_DETERMINER}|"
    rf"(?:chang|mov|switch|reschedul|push|increas|reduc|updat)\w* (?:[a-z]+ ){{0,4}}from {_DETERMINER})"
    r"(?:[$£€] )?$"
)

# These start where the value ends.
REMOVAL_PARTICLE = re.compile(rf"(?:(?:,|and|or) {_DETERMINER}{MASK} )*(?:off|out|away) ")
UNSUITABILITY = re.compile(
    r"(?:(?:is|was|would be) (?:no good|not (?:good|ok|okay|possible|convenient|an option)|bad|out|"
    r"impossible|too (?:early|late|soon))|(?:isnt|wouldnt be) (?:good|ok|okay|possible|convenient)|"
    r"(?:doesnt|does not|wont|will not|wouldnt) (?:work|suit|do)|i cant(?: do)? (?![a-z]))"
)

# These match all the words between two values.
CONJUNCTION = re.compile(rf"(?:, )?(?:and|or|nor|&|/) {_PREPOSITION}{_DETERMINER}")
LIST_SEPARATOR = re.compile(r"(?:, )?")
REPLACEMENT_LINK = re.compile(rf"(?:[a-z]+ )?(?:with|for|to|into) {_DETERMINER}(?:[$£€] )?")
REPAIR = re.compile(
    r"\b(?:no|nope|wait|sorry|oops|actually|rather|correction|i meant?|make (?:that|it)|scratch that)"
    r"(?: [,.!-])* (?:(?!and |also |add )[a-z]+ ){0,3}(?:[$£€] )?$"
)

# These apply to a whole turn.
EXPLICIT_ADDITION = re.compile(
    rf"\b(?:add|throw in|plus) {_DETERMINER}{MASK} (?!(?:to|at|on|for) (?!it |that |the order))"
)
ADDITION = re.compile(r"\b(?:also|too|as well|extra|another|on top)\b|^(?:(?:oh|yes|yeah|ok|,) )*and\b")
RESTRICTION = re.compile(r"\b(?:just|only|instead(?! of)|make (?:it|that))\b")
_MORE_QUESTION = re.compile(r"\b(?:anything (?:else|more)|what else|any (?:other|more))\b")
_AFFIRMATION = re.compile(
    r"\b(?:yes|yeah|yea|yep|yup|sure|ok|okay|alright|all right|correct|right|exactly|confirm(?:ed)?|"
    r"agreed?|perfect(?:ly)?|great|good|fine|nice|excellent|wonderful|awesome|fantastic|"
    r"lovely|cool|ideal|works?|suits?|will do|go ahead|please do|do it|ill take|lets do|"
    r"sounds? like|(?:like|love) (?:it|that))\b"
)
_DENIAL = re.compile(
    r"\b(?:no|nope|nah|not|dont|doesnt|wont|cant|isnt|wrong|else|other|others|another|different|more|"
    r"alternatives?|instead|never ?mind)\b"
)
_PROPOSAL = re.compile(
    r"\?|\b(?:(?:how|what) about|would|shall|should i|do you want|can (?:i|we|you)|"
    r"(?:i|we) (?:can|have|could)|suggest|recommend|available|confirm)\b",
    re.IGNORECASE,
)
_CONTRACTION = re.compile(r"(?<=[a-z]) '(?=(?:t|s|m|d|re|ll|ve) )")
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_SENTENCE_WINDOW = 200  # characters
_HARMLESS_DENIAL = re.compile(r"\b(?:no (?:problem|worries)|why not|not bad)\b")
_GREETING = re.compile(r"\bgood (?:morning|afternoon|evening|night|day|bye)\b|\bright (?:now|away)\b")


def mask_text(text: str, spans: Iterable[tuple[int, int]] = ()) -> str:
    """Return the masked form of `text`. `spans` are the slots' offsets, in order and without overlaps."""
    pieces, position = [], 0
    for start, end in spans:
        pieces.append(text[position:start].replace(MASK, " "))
        position = end
    joined = f" {MASK} ".join([*pieces, text[position:].replace(MASK, " ")])
    words = tokenise_text(joined, fold_text(joined)).words
    masked = "".join(f"{word} " for word in words).replace(f"{MASK} 's ", f"{MASK} is ")
    return _CONTRACTION.sub("", masked).replace("' ", "").replace("'", "")


def classify_answer(masked: str) -> bool | None:
    """Return True for a yes, False for a no, and None for a turn that is neither."""
    masked = _GREETING.sub("", _HARMLESS_DENIAL.sub("sure", masked))
    sentences = _SENTENCE_END.split(masked)
    if _DENIAL.search(sentences[0]):
        return False
    # In "is it good?" the word belongs to a question.
    statements = [sentence.rpartition(",")[0] if "?" in sentence else sentence for sentence in sentences]
    return True if any(map(_AFFIRMATION.search, statements)) else None


def is_proposed(text: str, start: int, end: int) -> bool:
    """Whether the sentence that contains `text[start:end]` asks a question or makes a proposal."""
    before = _SENTENCE_END.split(text[max(start - _SENTENCE_WINDOW, 0) : start])[-1]
    after = _SENTENCE_END.split(text[end : end + _SENTENCE_WINDOW])[0]
    return bool(_PROPOSAL.search(f"{before} {after}"))


def asks_for_more(text: str) -> bool:
    return bool(_MORE_QUESTION.search(text.lower()))
