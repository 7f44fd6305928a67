"""Grammar rules for amounts of money. Currencies are ISO 4217 codes."""

from fractions import Fraction
from typing import NamedTuple

from turnsense.entities.grammar import Rule, build_word_rules
from turnsense.entities.lexer import MINUS_SIGN
from turnsense.entities.numbers import Integer, Number

_CODES = [
    "usd",
    "eur",
    "gbp",
    "jpy",
    "cny",
    "inr",
    "cad",
    "aud",
    "nzd",
    "chf",
    "hkd",
    "sgd",
    "sek",
    "nok",
    "dkk",
    "pln",
    "czk",
    "huf",
    "ron",
    "bgn",
    "rub",
    "uah",
    "ils",
    "aed",
    "sar",
    "qar",
    "kwd",
    "egp",
    "zar",
    "ngn",
    "kes",
    "ghs",
    "brl",
    "mxn",
    "ars",
    "clp",
    "krw",
    "twd",
    "thb",
    "myr",
    "idr",
    "vnd",
    "pkr",
    "bdt",
    "lkr",
    "jod",
    "lbp",
    "jmd",
    "hrk",
    "btc",
]
# These may precede or follow the amount.
_SIGNS = {code: code.upper() for code in _CODES} | {
    "$|us_$|＄": "USD",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY",
    "₹|rs": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "₦": "NGN",
    "₱": "PHP",
    "฿": "THB",
    "₫": "VND",
    "rmb": "CNY",
    "rm": "MYR",
    "c|ca $": "CAD",
    "au $": "AUD",
    "nz $": "NZD",
    "hk $": "HKD",
    "r $": "BRL",
}
# A name that several countries use has no currency ("") unless a nationality precedes it.
_NAMES = {
    "us|u_._s_.|u_s|american|united_states? dollar|dollars": "USD",
    "buck|bucks": "USD",
    "canadian dollar|dollars": "CAD",
    "australian|aussie dollar|dollars": "AUD",
    "new zealand dollar|dollars": "NZD",
    "hong kong dollar|dollars": "HKD",
    "singapore dollar|dollars": "SGD",
    "jamaican dollar|dollars": "JMD",
    "euro|euros": "EUR",
    "british? pound|pounds sterling?": "GBP",
    "quid|sterling": "GBP",
    "egyptian pound|pounds": "EGP",
    "lebanese pound|pounds": "LBP",
    "japanese? yen": "JPY",
    "chinese? yuan|renminbi": "CNY",
    "indian? rupee|rupees": "INR",
    "pakistani rupee|rupees": "PKR",
    "swiss franc|francs": "CHF",
    "mexican peso|pesos": "MXN",
    "philippine peso|pesos": "PHP",
    "swedish krona|kronor": "SEK",
    "norwegian krone|kroner": "NOK",
    "danish krone|kroner": "DKK",
    "saudi riyal|riyals": "SAR",
    "qatari riyal|riyals": "QAR",
    "kuwaiti dinar|dinars": "KWD",
    "uae|emirati dirham|dirhams": "AED",
    "turkish? lira": "TRY",
    "korean won": "KRW",
    "russian? ruble|rubles|rouble|roubles": "RUB",
    "brazilian? reais": "BRL",
    "polish? zloty|zlotys": "PLN",
    "south_african? rand": "ZAR",
    "thai? baht": "THB",
    "malaysian? ringgit|ringgits": "MYR",
    "indonesian? rupiah": "IDR",
    "israeli? shekel|shekels": "ILS",
    "nigerian? naira": "NGN",
    "hryvnia|hryvnias": "UAH",
    "forint|forints": "HUF",
    "bitcoin|bitcoins": "BTC",
    "peso|pesos|franc|francs|dinar|dinars|dirham|dirhams|riyal|riyals|rial|rials|shillings": "",
    "krona|kronor|krone|kroner|kr": "",
}
_SUBUNITS = {"cent|cents|¢": "", "penny|pennies": "", "pence": "GBP", "paise|paisa": "INR"}


class Money(NamedTuple):
    """`amounts` has every value that the phrase can mean. `currency` is empty if it is unknown."""

    amounts: tuple[Number, ...]
    currency: str


def _add_subunits(money: Money, count: Number) -> Money | None:
    amount = money.amounts[0]
    if len(money.amounts) > 1 or amount.denominator != 1 or amount < 0 or not 0 < count < 100:
        return None
    return Money((amount + Fraction(count, 100),), money.currency)


def _add_spoken_subunits(money: Money, count: Integer) -> Money | None:
    """Read "two pounds fifty". A count under 10 more often starts another phrase."""
    return _add_subunits(money, count.value) if count.value >= 10 else None


def _parse_pence(count: Integer) -> Money | None:
    """Read "50p". Up to 12, the letter may stand for pm."""
    return Money((Fraction(count.value, 100),), "GBP") if 12 < count.value < 100 else None


def _scale_money(money: Money, scale: int) -> Money:
    return Money(tuple(amount * scale for amount in money.amounts), money.currency)


RULES = [
    *build_word_rules("<sign>", _SIGNS),
    *build_word_rules("<currency>", _NAMES),
    *build_word_rules("<subunit>", _SUBUNITS),
    *build_word_rules("<money_scale>", {"m|mm": 10**6, "b": 10**9}),
    *build_word_rules(
        "<counted_money>",
        {"a dollar|buck": Money((1,), "USD"), "a quid": Money((1,), "GBP"), "a euro": Money((1,), "EUR")},
        is_keyword=True,
    ),
    *build_word_rules(
        "<money>",
        {"a grand": Money((1000,), ""), "a fiver": Money((5,), "GBP"), "a tenner": Money((10,), "GBP")},
        is_keyword=True,
    ),
    Rule("<signed_money>", "<sign> <amount>", lambda currency, amounts: Money(amounts, currency)),
    Rule("<counted_money>", "<amount> -|of? <currency>", Money),
    Rule("<money>", "<signed_money>|<counted_money>"),
    Rule("<money>", "<amount> <sign>", Money),
    Rule("<money>", "<signed_money> <money_scale>", _scale_money),
    Rule("<money>", f"{MINUS_SIGN} <signed_money>", lambda money: _scale_money(money, -1)),
    Rule(
        "<money>", "<signed_money> <currency>|<sign>", lambda money, currency: Money(money.amounts, currency)
    ),
    Rule(
        "<money>",
        "<number> <money_scale> <currency>|<sign>",
        lambda number, scale, currency: Money((number * scale,), currency),
    ),
    Rule("<money>", "<integer> p", _parse_pence),
    Rule("<money>", "half a|an <currency>", lambda currency: Money((Fraction(1, 2),), currency)),
    Rule("<money>", "<number> grand", lambda number: Money((1000 * number,), "")),
    Rule("<money>", "<number> <subunit>", lambda count, currency: Money((Fraction(count, 100),), currency)),
    Rule(
        "<money>", "<signed_money>|<counted_money> and|,? <number> cent|cents|pence|paise|c|p", _add_subunits
    ),
    Rule("<money>", "<counted_money> <integer>", _add_spoken_subunits),
]
