"""The English word classes that the detectors share."""

from turnsense.entities.lexer import FILLERS, split_words
from turnsense.entities.numbers import DIGIT_WORDS, TEEN_WORDS, TENS_WORDS

NUMBER_WORDS = (
    DIGIT_WORDS
    | {word: str(value) for value, word in enumerate(TEEN_WORDS, 10)}
    | {word: f"{tens}0" for tens, word in enumerate(TENS_WORDS, 2)}
)
# Words that can stand between a question and its answer, or between two parts of the answer.
CONNECTORS = FILLERS | split_words(
    "'s is it its that was be will would should going gonna and then so the my yes yeah yep yup sure ok "
    "okay alright right oh well no sorry again please thanks huh mhm hmm like just in at of dash hyphen"
)
FUNCTION_WORDS = CONNECTORS | split_words(
    "a an i i'm i've i'd i'll you you're you'll you've your yours we we're we'll we've he she they me us "
    "him her his our their them this these those there here what which who how when where why are am were "
    "been has have had do does did don't doesn't didn't isn't can can't cannot could may might won't shall "
    "not nope or but if because as to too for from with on about by than also still all any anything else "
    "some same thank great good perfect fine correct exactly awesome wonderful excellent cool lovely "
    "brilliant certainly absolutely course actually really now got get let need want know think see said "
    "say hold hang wait moment second hello hi hey bye goodbye pardon repeat sir ma'am welcome that'll "
    "it'll ready done address number code zip phone email name"
)
# A number that one of these follows is a quantity or a time.
UNITS = split_words(
    "dollar dollars buck bucks cent cents pound pounds quid pence euro euros rupees yen usd eur gbp $ £ € % "
    "percent thousand million billion grand k am pm o'clock second seconds sec moment minute minutes min "
    "mins hour hours day days week weeks month months year years business working time times people person "
    "adults guests nights tickets seats items miles km kg lbs mg milligrams ml degrees points stars more "
    "thing digit digits"
)
STREET_TYPES = split_words(
    "street st road rd avenue ave boulevard blvd lane ln drive dr court ct way place terrace crescent close "
    "circle square highway hwy parkway pkwy trail plaza gardens grove row mews alley loop"
)
