"""Email addresses, URLs and phone numbers, written or spoken."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turnsense.entities.lexer import split_words
from turnsense.entities.numbers import DIGIT_WORDS

_TOP_LEVEL_DOMAINS = r"(?:com|org|net|edu|gov|io|info|biz|dev|app|ai|ly|co|uk|de|fr|ca|au|eu|tv|nz|ie|nl)"
_LABEL = r"[a-z0-9][a-z0-9-]{0,62}"
_EMAIL = re.compile(rf"(?<![\w.+-])\w[\w.+'%-]{{0,63}}@(?:{_LABEL}\.){{1,6}}[a-z]{{2,24}}\b")
_URL = re.compile(
    r"(?<![\w@./-])(?:(?:https?|ftp)://[\w\[]|www\d?\.\w"
    rf"|(?:{_LABEL}\.){{1,6}}(?:{_TOP_LEVEL_DOMAINS}\b(?![@-])|[a-z]{{2,6}}(?=/\w)))"
    r"(?:[^\s<>\"]{0,2000}[\w/=#])?"
)
_DOT = r"(?: dot |\.)"
_SPOKEN_DOMAIN = re.compile(
    rf"(?<![\w.-])(?:w w w{_DOT})?(?:{_LABEL}(?:{_DOT}| dash )){{0,5}}{_LABEL}{_DOT}{_TOP_LEVEL_DOMAINS}\b"
    r"(?: (?:forward )?slash \w{1,64}){0,8}"
)
_CHARACTER = rf"(?:[a-z]|\d{{1,6}}|{'|'.join(DIGIT_WORDS)})"
_MAILBOX_PART = rf"(?:{_CHARACTER} ){{0,30}}[\w.]{{1,64}}(?: {_CHARACTER}){{0,8}}"
# Atomic groups, because the ways to split a run of single letters would otherwise multiply.
_SPOKEN_MAILBOX = re.compile(
    rf"(?<![\w.'])(?>{_MAILBOX_PART} (?:dot|underscore|dash|hyphen) ){{0,4}}{_MAILBOX_PART} at $"
)
_MAILBOX_WINDOW = 120  # the characters before a domain that are searched for a mailbox name
_SPOKEN_SYMBOLS = {"dot": ".", "underscore": "_", "dash": "-", "hyphen": "-", "slash": "/", "forward": ""}
_MAIL_PROVIDERS = re.compile(r"gmail|hotmail|yahoo|outlook|icloud|aol|proton|mail")
_BEFORE_URL = split_words("us me it is are online available website site page look in on up out here")
_BEFORE_MAILBOX = split_words("is its it's s to at on email mail address use yes yeah sure ok okay uh um")
_PHONE = re.compile(r"(?<![\w.,/$£€#+-])(?:\(?\+ ?)?\(?\d(?:[ .()-]{0,3}\d){6,16}(?![\w/%]|[.,:-]\d)")
_EXTENSION = re.compile(r",? ?(?:ext\.?|extension|x) ?(\d{1,6})\b")
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(\d{3}\) ?-?|\d{3}[ .-])\d{3}[ .-]?\d{4}|\d{3}-\d{4}")
_PHONE_WORDS = re.compile(r"\b(?:phone|telephone|tel|mobile|cell|call|text|fax|whatsapp|reach|dial)\b")
_OTHER_NUMBER_WORDS = re.compile(r"\b(?:account|card|order|reference|policy|tracking|invoice|id|social)\b")
_CONTEXT_WINDOW = 40  # the characters before a number that are searched for those words


class Contact(NamedTuple):
    """`values` has several items if the start of a spoken email address is ambiguous."""

    type: str
    start: int
    end: int
    values: tuple[str, ...]


def find_addresses(text: str, folded: str) -> Iterator[Contact]:
    """Yield email addresses and URLs, which may overlap. `folded` is `fold_text(text)`."""
    if "@" in folded:
        for match in _EMAIL.finditer(folded):
            yield Contact("email", *match.span(), (text[match.start() : match.end()],))
    for match in _URL.finditer(folded):
        yield Contact("url", *match.span(), (text[match.start() : match.end()],))
    if " dot " in folded or " at " in folded:
        for match in _SPOKEN_DOMAIN.finditer(folded):
            if email := _read_spoken_email(folded, match):
                yield email
            elif " dot " in match[0]:
                yield Contact("url", *match.span(), (_join_spoken(match[0]),))


def find_phone_numbers(folded: str) -> Iterator[Contact]:
    """Yield written phone numbers: in E.164 form if they have a country code, and otherwise as digits."""
    for match in _PHONE.finditer(folded):
        written, digits = match[0], re.sub(r"\D", "", match[0])
        value = _format_international(digits) if "+" in written else digits
        if value and ("+" in written or _is_national_number(folded, match, digits)):
            extension = _EXTENSION.match(folded, match.end())
            value += f";ext={extension[1]}" if extension else ""
            yield Contact("phone", match.start(), (extension or match).end(), (value,))


def is_spoken_phone_number(folded: str, start: int, digits: str) -> bool:
    """Whether `digits`, read out at offset `start`, are a phone number and not another identifier."""
    has_phone_word = _get_number_context(folded, start)
    return 7 <= len(digits) <= 15 and (
        len(digits) in (7, 10, 11) if has_phone_word is None else has_phone_word
    )


def _get_number_context(folded: str, start: int) -> bool | None:
    """Return True after a word such as "phone", False after one such as "account", and otherwise None."""
    context = folded[max(start - _CONTEXT_WINDOW, 0) : start]
    phone_end, other_end = (
        max((match.end() for match in pattern.finditer(context)), default=0)
        for pattern in (_PHONE_WORDS, _OTHER_NUMBER_WORDS)
    )
    return phone_end > other_end if phone_end or other_end else None


def _is_national_number(folded: str, match: re.Match[str], digits: str) -> bool:
    written, has_phone_word = match[0], _get_number_context(folded, match.start())
    if (
        has_phone_word is False
        or len(digits) > 15
        or re.search(r"\d{4}-\d\d-\d\d|\d[.-]\d\d?[.-]\d{4}", written)
    ):
        return False
    if _NORTH_AMERICAN.fullmatch(written):
        return len(digits) > 7 or bool(has_phone_word) or not written.endswith("0")  # "500-1000" is a range
    if written.count(".") == 1:
        return False
    if has_phone_word or (digits[0] == "0" and len(digits) >= 10):
        return True
    import phonenumbers  # slow to import, and most texts do not need it

    return (
        len(digits) in (10, 11)
        and not digits.endswith("00000")
        and any(phonenumbers.is_valid_number(phonenumbers.parse(digits, region)) for region in ("US", "IN"))
    )


def _format_international(digits: str) -> str | None:
    import phonenumbers

    try:
        number = phonenumbers.parse(f"+{digits}")
    except phonenumbers.NumberParseException:
        return None
    is_possible = phonenumbers.is_possible_number(number)
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) if is_possible else None


def _join_spoken(phrase: str) -> str:
    return "".join(
        _SPOKEN_SYMBOLS.get(word, word if word == "o" else DIGIT_WORDS.get(word, word))
        for word in phrase.split()
    )


def _read_spoken_email(folded: str, domain: re.Match[str]) -> Contact | None:
    if not folded.endswith(" at ", 0, domain.start()) or domain[0].startswith(("www", "w w w")):
        return None
    window_start = max(domain.start() - _MAILBOX_WINDOW, 0)
    mailbox = _SPOKEN_MAILBOX.search(folded, window_start, domain.start())
    if not mailbox or (name := _join_spoken(mailbox[0].removesuffix(" at "))) in _BEFORE_URL:
        return None
    context = folded[window_start : mailbox.start()]
    if name.isalpha() and context.strip() and not _MAIL_PROVIDERS.search(context + domain[0]):
        return None  # "I bought shoes at example.com"
    address = f"{name}@{_join_spoken(domain[0])}"
    previous = re.search(r"([a-z']+) $", context)
    if previous and previous[1] not in _BEFORE_MAILBOX and name.isalpha():  # "john smith at ..."
        return Contact(
            "email", window_start + previous.start(), domain.end(), (previous[1] + address, address)
        )
    return Contact("email", mailbox.start(), domain.end(), (address,))
