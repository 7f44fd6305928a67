"""Checks on the words around a match, for phrases that are entities only in some contexts."""

from collections.abc import Sequence

from turnsense.entities.direction import Direction, infer_direction
from turnsense.entities.grammar import Edge
from turnsense.entities.lexer import split_words
from turnsense.entities.numbers import has_leading_zero

_DATE_PREPOSITIONS = split_words("on by until till since from before after due dated starting date")
_PERIOD_PREPOSITIONS = _DATE_PREPOSITIONS - {"on"} | split_words("in during of through")
_TIME_PREPOSITIONS = split_words("at @ until till")
# A word in this set cannot be the noun that a number or an ordinal counts.
_FUNCTION_WORDS = split_words(
    "and or but so then if because at on in to for with from by until till is was will would works sounds "
    "please thanks thank i we you it that instead too sharp though as today tomorrow tonight this next not no"
)
_BEFORE_PRONOUN_ONE = split_words(
    "the this that which no any every each some another other new old good next last first second third same "
    "right wrong different cheaper cheapest better best big small nice previous"
)
_HOMOGRAPHS = split_words("may march mar sat sun wed mon jan april june august")
_CHANGE_VERBS = split_words(
    "change changed changing move moved moving switch switched reschedule rescheduled push pushed shift "
    "increase increased raise reduce reduced update postpone bring"
)
_WEIGHT_WORDS = split_words(
    "weigh weighs weighed weight weighing gained gain lose heavier lighter overweight"
)


class Context:
    """The tokens around an edge. `previous` and `following` are empty at the ends of the text."""

    __slots__ = ("edge", "following", "previous", "words")

    def __init__(self, words: Sequence[str], edge: Edge) -> None:
        self.words = words
        self.edge = edge
        self.previous = words[edge.start - 1] if edge.start else ""
        self.following = words[edge.end] if edge.end < len(words) else ""

    def get_words(self) -> Sequence[str]:
        return self.words[self.edge.start : self.edge.end]

    def get_preceding_words(self, count: int) -> Sequence[str]:
        return self.words[max(self.edge.start - count, 0) : self.edge.start]

    def is_phrase_end(self) -> bool:
        """Whether no noun follows."""
        following = self.following
        return following in _FUNCTION_WORDS or (not following.isalpha() and following not in ("%", "-"))

    def is_whole_sentence(self) -> bool:
        return not self.previous.isalnum() and not self.following.isalnum()


def accept_amount(context: Context) -> bool:
    words = context.get_words()
    if words[-1] == "one" and len(words) == 1:
        return context.previous not in _BEFORE_PRONOUN_ONE and context.following not in ("another", "'s")
    if words[0] in ("minus", "point"):
        return not context.previous.isdigit() and context.previous not in ("the", "that", "this", "some")
    if len(words) == 2 and words[0] in ("a", "an") and words[1].endswith(("th", "third")):
        return context.following == "of" or context.is_phrase_end()  # not "a third person"
    return len(words) > 1 or not (len(words[0]) > 2 and words[0].isdigit() and words[0][0] == "0")


def accept_ordinal(context: Context) -> bool:
    words = context.get_words()
    if words == ["first"]:
        return context.previous != "at" and context.following not in ("name", "names", "aid")
    return not (words == ["second"] and context.previous in ("a", "per", "one"))


def accept_money(context: Context) -> bool:
    last_word = context.get_words()[-1]
    if last_word in ("$", "£", "€"):
        return not context.following[:1].isdigit()  # "2 $5 bills"
    if last_word not in ("pound", "pounds"):
        return True
    neighbours = context.words[max(context.edge.start - 5, 0) : context.edge.end + 3]
    return _WEIGHT_WORDS.isdisjoint(neighbours)


def accept_duration(context: Context) -> bool:
    if context.following == "old" or context.words[context.edge.end : context.edge.end + 2] == ["-", "old"]:
        return False
    if context.get_words()[0] not in ("a", "an"):
        return True
    is_rate = (
        context.previous in ("once", "twice", "times", "dollars", "pounds") or context.previous.isdigit()
    )
    return not is_rate and (context.get_words()[-1] != "second" or context.is_phrase_end())


def accept_time(context: Context) -> bool:
    words = context.get_words()
    if words[-1] == "am" and context.following == "i":  # "which one am I"
        return False
    if len(words) == 3 and words[1] == "to" and words[0].isdigit() and words[2].isdigit():
        return context.previous in _TIME_PREPOSITIONS or (
            int(words[0]) > int(words[2]) and context.previous != "from"
        )
    return True


def accept_clock(context: Context) -> bool:
    """A bare number is a time after "at", unless it counts something."""
    words = context.get_words()
    if words[-1] == "ish" or words[0] == "half":
        return True
    if words[-1] in ("morning", "afternoon", "evening", "night"):
        return len(words) > 2 or (context.previous in _TIME_PREPOSITIONS and words[0] != "one")
    preceding = context.get_preceding_words(2)
    preposition = preceding[0] if context.previous in ("about", "around") else context.previous
    is_hour = len(words[0]) < 3 or not words[0].isdigit() or has_leading_zero(words[0])
    return preposition in _TIME_PREPOSITIONS and is_hour and context.is_phrase_end()


def accept_clock_datetime(context: Context) -> bool:
    """Accept "at 8 tonight", but not "a table for 8 tonight"."""
    return context.previous in _TIME_PREPOSITIONS or context.previous in ("by", "around", "")


def accept_datetime(context: Context) -> bool:
    return context.get_words()[-1] != "later" or accept_future(context)


def accept_date(context: Context) -> bool:
    words = context.get_words()
    if words[-1] == "later":
        return accept_future(context)
    if context.previous in ("every", "each"):
        return False
    if len(words) == 1 and words[0] in _HOMOGRAPHS:
        return context.previous in _DATE_PREPOSITIONS | {"for"} or context.is_whole_sentence()
    # "the first may be better", "you may one day"
    if "may" in (words[0], words[-1]) and len(words) <= 3 and "of" not in words:
        return context.following not in ("be", "have", "not", "need", "day") and context.previous not in (
            "i",
            "you",
        )
    return True


def accept_future(context: Context) -> bool:
    """In "it arrived in 3 days" or "it broke a week later", the phrase is a duration."""
    direction = infer_direction(context.words, context.edge.start, context.edge.end)
    return direction is not Direction.PAST and context.previous not in ("times", "once", "twice")


def accept_day_of_month(context: Context) -> bool:
    words = context.get_words()
    if not context.is_phrase_end() or context.previous in ("every", "each"):
        return False
    has_digits = words[-1] in ("st", "nd", "rd", "th")
    return context.previous in _DATE_PREPOSITIONS or (words[0] == "the" and has_digits)


def accept_period(context: Context) -> bool:
    words = context.get_words()
    if context.previous in ("every", "each"):
        return False
    if len(words) > 1 or words[0] not in _HOMOGRAPHS:
        return words[-1] != "may" or context.following not in ("be", "have", "not")  # "this may be"
    if context.previous in _PERIOD_PREPOSITIONS:
        return context.following not in ("i", "we", "be")
    return context.is_whole_sentence()


def accept_bare_year(context: Context) -> bool:
    return (
        context.previous in ("in", "since", "during", "until", "before", "after") and context.is_phrase_end()
    )


def accept_day_part(context: Context) -> bool:
    return (
        context.get_preceding_words(2) == ["in", "the"] or context.previous == "at" or len(context.words) == 1
    )


def accept_now(context: Context) -> bool:
    """Reject the discourse marker of "now, what is your name?"."""
    return (
        len(context.get_words()) > 1
        or len(context.words) == 1
        or (context.previous.isalpha() and not context.following.isalpha())
    )


def accept_range(context: Context) -> bool:
    """Reject "move it from Monday to Friday", which names two values, and part of a code such as 12-34-56."""
    if "-" in (context.previous, context.following):
        return False
    if context.previous == "at" and context.get_words()[1] == "to":
        return False  # "at 10 to 11" is a time
    return "to" not in context.get_words() or _CHANGE_VERBS.isdisjoint(context.get_preceding_words(8))


def accept_short_date(context: Context) -> bool:
    """Whether a numeral such as "3/4" is a date. A small proper fraction is one only after a preposition."""
    first, _, second = context.get_words()[0].partition("/")
    is_fraction = (
        int(first) < int(second) <= 10 and not has_leading_zero(first) and not has_leading_zero(second)
    )
    return context.previous in _DATE_PREPOSITIONS or not (is_fraction or context.following == "of")
