"""Grammar rules for holidays with a fixed date, a weekday rule or a distance from Western Easter."""

from datetime import date, timedelta

from dateutil.easter import EASTER_ORTHODOX, easter

from turnsense.entities.date_expressions import (
    DateExpression,
    Period,
    create_yearly,
    get_day_period,
    get_month_period,
    get_nth_weekday,
)
from turnsense.entities.grammar import build_word_rules

_MONDAY, _THURSDAY, _SUNDAY = 0, 3, 6
# Pattern -> month and day.
_FIXED_DATES = {
    "new year|years 's? day": (1, 1),
    "new year_'s|years": (1, 1),
    "new year|years 's? eve": (12, 31),
    "hogmanay": (12, 31),
    "epiphany": (1, 6),
    "australia day": (1, 26),
    "groundhog day": (2, 2),
    "st|st_.|saint? valentine_'s|valentines day?": (2, 14),
    "valentine day": (2, 14),
    "international? women_'s|womens day": (3, 8),
    "st|st_.|saint patrick_'s|patricks|patrick|paddy_'s day": (3, 17),
    "april fool_'s|fools|fools_' day?": (4, 1),
    "earth day": (4, 22),
    "anzac day": (4, 25),
    "may day": (5, 1),
    "cinco de mayo": (5, 5),
    "juneteenth": (6, 19),
    "canada day": (7, 1),
    "independence day": (7, 4),
    "bastille day": (7, 14),
    "halloween": (10, 31),
    "all saints|saint_'s|saints_' day": (11, 1),
    "guy fawkes day|night": (11, 5),
    "bonfire night": (11, 5),
    "veterans|veteran_'s|veterans_'|remembrance|armistice day": (11, 11),
    "christmas|xmas eve": (12, 24),
    "christmas|xmas day?": (12, 25),
    "boxing day": (12, 26),
}
# Pattern -> month, weekday, its position in the month, and days after it. These follow the US calendar.
_WEEKDAY_RULES = {
    "mlk|martin_luther_king jr|jr_.? day": (1, _MONDAY, 3, 0),
    "presidents|president_'s|presidents_' day": (2, _MONDAY, 3, 0),
    "mother_'s|mothers day": (5, _SUNDAY, 2, 0),
    "memorial day": (5, _MONDAY, -1, 0),
    "father_'s|fathers day": (6, _SUNDAY, 3, 0),
    "labor day": (9, _MONDAY, 1, 0),
    "columbus day": (10, _MONDAY, 2, 0),
    "thanksgiving day?": (11, _THURSDAY, 4, 0),
    "black friday": (11, _THURSDAY, 4, 1),
    "cyber monday": (11, _THURSDAY, 4, 4),
}
_DAYS_AFTER_EASTER = {
    "shrove|pancake|fat tuesday": -47,
    "mardi gras": -47,
    "pancake day": -47,
    "ash wednesday": -46,
    "mothering sunday": -21,
    "palm sunday": -7,
    "maundy|holy thursday": -3,
    "good friday": -2,
    "holy saturday": -1,
    "easter sunday|day?": 0,
    "easter monday": 1,
    "ascension day|thursday": 39,
    "pentecost|whitsunday|whit_sunday": 49,
    "whit monday": 50,
    "trinity sunday": 56,
    "corpus christi day": 60,
}


def _create_fixed_holiday(month: int, day: int) -> DateExpression:
    return create_yearly(lambda year: get_day_period(date(year, month, day)))


def _create_weekday_holiday(month: int, weekday: int, position: int, offset: int) -> DateExpression:
    def in_year(year: int) -> Period:
        day = get_nth_weekday(get_month_period(year, month), weekday, position)
        return get_day_period(day + timedelta(days=offset))

    return create_yearly(in_year)


def _create_easter_holiday(offset: int, *, is_orthodox: bool = False) -> DateExpression:
    def in_year(year: int) -> Period:
        sunday = easter(year, EASTER_ORTHODOX) if is_orthodox else easter(year)
        return get_day_period(sunday + timedelta(days=offset))

    return create_yearly(in_year)


RULES = build_word_rules(
    "<yearly_date>",
    {pattern: _create_fixed_holiday(*fields) for pattern, fields in _FIXED_DATES.items()}
    | {pattern: _create_weekday_holiday(*fields) for pattern, fields in _WEEKDAY_RULES.items()}
    | {pattern: _create_easter_holiday(offset) for pattern, offset in _DAYS_AFTER_EASTER.items()}
    | {
        f"orthodox {pattern}": _create_easter_holiday(offset, is_orthodox=True)
        for pattern, offset in _DAYS_AFTER_EASTER.items()
        if -7 <= offset <= 1
    },
    is_keyword=True,
)
