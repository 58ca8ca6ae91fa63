import pytest

from robot_controller.text.identification import language_of

LISTED = ["en-GB", "en-US", "de-DE", "sv-SE", "nl-NL", "fr-FR", "es-ES", "it-IT", "nb-NO"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Where can I leave my coat?", "en-GB"),
        ("Can you tell me about Albrecht Dürer?", "en-GB"),
        ("Wo kann ich meinen Mantel abgeben?", "de-DE"),
        ("var kan jag hänga av mig jackan", "sv-SE"),
        ("Waar kan ik mijn jas ophangen?", "nl-NL"),
        ("Où est-ce que je peux laisser mon manteau ?", "fr-FR"),
        ("¿Dónde puedo dejar mi abrigo?", "es-ES"),
        ("Dove posso lasciare il cappotto?", "it-IT"),
        ("Hvor kan jeg henge fra meg jakken?", "nb-NO"),
    ],
)
def test_a_question_shows_its_language(text, language):
    assert language_of(text, LISTED) == language


@pytest.mark.parametrize(
    "text", ["", "ok", "No.", "pizza", "12 30", "taxi hotel", "Mihin voin jättää takkini?"]
)
def test_short_turns_and_other_languages_have_none(text):
    assert language_of(text, LISTED) is None


def test_a_language_that_the_model_lacks_is_never_chosen():
    assert language_of("Where can I leave my coat?", ["xx", "en-US"]) == "en-US"
    assert language_of("Where can I leave my coat?", ["xx"]) is None
    assert language_of("Where can I leave my coat?", []) is None
