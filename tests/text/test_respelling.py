import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robot_controller.text.respelling import prepare, same_words

SAME = {
    "en-US": """
        where is it|Where is it?; twenty five|25; twenty-five|25; ok thanks|Okay, thanks!
        in nineteen ninety eight|In 1998.; two thousand and five|2005; a hundred and ten|110
        fifteen hundred|1,500; 1500|1,500; the twenty first|the 21st; the nineties|the 90s
        at three thirty p m|at 3:30 p.m.; three pm|3PM; half past four|4:30; nine oh five|9:05
        three o'clock|3:00; 3 o'clock|3:00; five dollars|$5; 5 dollars|$5.00; ten percent|10%
        two pounds fifty|£2.50; two dollars and five cents|$2.05; three point one four|3.14
        minus four degrees|-4°; room two oh four|room 204; a twenty five year old|a 25-year-old
        rest room|restroom; email|e-mail; wifi|Wi-Fi; wi fi|Wi-Fi; the b b c|the BBC
        i am sure it is not|I'm sure it isn’t; dont|don't; can not|can't; will not|won't
        whats that|What's that?; we will|we'll; going to|gonna; r and d|R&D; zero|0; |...""",
    "de-DE": """
        fünfundzwanzig|25; neunzehnhundertachtzig|1980; hundert euro|100 €; dreißig|30
        am dritten mai|am 3. Mai; fünfzehn uhr dreißig|15:30 Uhr; halb vier|3:30
        es sind drei|Es sind 3.
        zwei euro fünfzig|2,50 €; drei komma fünf prozent|3,5 %; zehntausend|10.000
        wie geht es|Wie geht's?; museums shop|Museumsshop""",
    "sv-SE": """
        tjugofem|25; tjugo fem kronor|25 kr; den tredje|den 3:e; nittonhundranittio|1990
        klockan femton trettio|kl. 15.30; i dag|idag; okej|OK; tio tusen|10 000
        hundra procent|100 %""",
    "nl-NL": "tweeëntwintig|22; de derde|de 3e; drie uur|3:00 uur; vijf euro|€ 5; één|1; oké|ok",
    "fr-FR": """
        quatre vingt dix sept|97; vingt et un|21; le premier|le 1er; quinze heures trente|15h30
        trois heures|3 h; dix pour cent|10 %; est ce que|Est-ce que; deux euros cinquante|2,50 €""",
    "es-ES": "treinta y dos|32; el primero|el 1.º; las tres y media|las 3:30; diez por ciento|10%",
    "it-IT": "ventitré|23; il terzo|il 3º; alle tre e mezza|alle 3:30; duemila euro|2.000 €",
    "fi-FI": "kaksikymmentä|20; hei vaan|Hei, vaan!",
    "xx": "a word 12|A word, 12.",
}
DIFFERENT = {
    "en-US": """
        fifteen|50; fifty|15; can|can't; well|we'll; were|we're; ill|I'll; to|2; for|4; third|3
        three|3rd; 1.5|15; 1 5|15; 20 5|25; twenty|25; twenty five|20; -4|4; five|$5; five euros|$5
        ten|10%; 3:15|3:50; half past three|4:30; a part|apart; an ice man|a nice man; oh|0
        it is|it isn't; he is|he was; the cat|the cats; red|red one; yes|; no no|no; a|1; 2+2|2 2
        two fifty|$2.05; 1/2|12; one five|15; 1,500|1.500; five|5½; <5|>5""",
    "de-DE": "schon|schön; vierzehn|40; ein|kein; halb vier|4:30; 1,5|15; drei|3. Mai",
    "sv-SE": "sex|7; har|här; femton|50",
    "nl-NL": "dertien|30; half drie|3:30",
    "fr-FR": "ou|où; la|l'a; deux|12; sans|100",
    "es-ES": "si|sí; sesenta|70; porque|porqué",
    "it-IT": "e|è; lago|l'ago; sei|7",
    "xx": "one|1",
}


def pairs(table):
    return [
        (language, *pair.strip().split("|"))
        for language, text in table.items()
        for pair in text.strip().replace("\n", ";").split(";")
    ]


@pytest.mark.parametrize(("language", "a", "b"), pairs(SAME))
def test_a_respelling_is_the_same(language, a, b):
    prepare(language)
    assert same_words(a, b, language)
    assert same_words(f"so {b} then", f"So {a} then", language) or b.endswith("3.")


@pytest.mark.parametrize(("language", "a", "b"), pairs(DIFFERENT))
def test_a_correction_is_not(language, a, b):
    assert not same_words(a, b, language)
    assert not same_words(f"so {b} then", f"so {a} then", language)


languages = st.sampled_from(list(SAME))


@settings(derandomize=True)
@given(st.integers(0, 10**7), st.integers(1, 100), languages)
def test_two_numbers_are_never_the_same(number, more, language):
    assert not same_words(str(number), str(number + more), language)


jumble = st.lists(st.sampled_from([*"019 .,:-$€'hsaº٣²", "9" * 30, "one", "th"])).map("".join)


@settings(derandomize=True, max_examples=300)
@given(jumble, jumble, languages)
def test_any_text_is_itself_and_the_order_does_not_matter(a, b, language):
    assert same_words(a, a, language)
    assert same_words(a, b, language) == same_words(b, a, language)
