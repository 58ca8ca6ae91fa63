# ruff: noqa: E501
"""What the benchmark's visitor says. The lines are model-written.

Only `TUNING` may be used for tuning. The other sets were written without sight of the word lists
that decide whether a turn is over. In every sixteen of their lines, five or six have at most three
words and three have fifteen or more; two are respelt, and one is corrected.

`{25=twenty five}` is a word that the final transcript respells, and `{lift!left}` one that it
corrects. The partial transcripts have the second form. `...2` is a pause of two seconds.
"""

import re
from dataclasses import dataclass

_REVISION = re.compile(r"\{(.+?)([=!])(.+?)\}")


@dataclass(frozen=True)
class Line:
    text: str
    heard_as: str | None = None
    corrected: str | None = None
    """The word that only the final transcript has right."""

    @classmethod
    def read(cls, written):
        if not (found := _REVISION.search(written)):
            return cls(written)
        final, partial = (_REVISION.sub(form, written) for form in (r"\1", r"\3"))
        return cls(final, partial, found[1] if found[2] == "!" else None)

    @property
    def length(self):
        words = len(self.text.split())
        return "short" if words <= 3 else "middling" if words < 15 else "long"


def _lines(text):
    return [Line.read(line) for line in text.splitlines()]


ENGLISH = _lines("""\
Hi there.
Sorry, are you the one we're supposed to talk to?
Yeah.
We drove up from the coast this morning and the kids were asleep the whole way, so they're a bit grumpy now.
She's {7=seven} next week.
Have a look at this thing I got in the shop.
Really?
I don't actually know what it's made of.
Is there a {lift!left} anywhere near here?
Not much.
My dad used to fix radios in the garage, and I'd sit there for hours handing him screwdrivers, which is probably why I ended up in engineering.
{Okay=ok}, so what else can you do?
Why not?
That's what I was thinking too.
I tried one of those talking speakers at home but it never understood a word my wife said.
Do you get bored standing there all day?
Morning.
So how does this work, do I just talk?
Oh, nice.
I'm meant to be meeting a friend at the entrance, but her train's stuck outside the station and I've got half an hour to kill.
Guess where this is from.
No idea.
It cost me about {25=twenty five} pounds, I think.
Would it go with a {grey!great} coat?
Go on then.
Honestly I thought you'd be taller, and I didn't expect the face to move like that when you speak.
{I'm=i am} a nurse, mostly nights.
Maybe.
Can you see the little mark on the side?
What about you?
When we were in Portugal last spring there was a man selling these on the beach, and he told us his mother paints every single one by hand.
I suppose it depends who you ask.""")

SWEDISH = _lines("""\
Hej hej.
Är det du som vet var allting finns?
Japp.
Vi åkte hemifrån redan vid sex i morse, och sen stod tåget stilla utanför Hallsberg i nästan en timme.
Han fyller {12=tolv} på lördag.
Kolla vad jag hittade på loppisen.
Va, på riktigt?
Jag vet inte riktigt vad den är till för.
Finns det någon {hiss!viss} här i närheten?
Inte direkt.
Min mormor hade en precis likadan i köksfönstret, och jag fick aldrig röra den när jag var liten, så nu har jag köpt en egen.
{Okej=ok}, vad kan du mer då?
Varför då?
Det tycker jag också.
Jag trodde faktiskt att du skulle vara större, och att du skulle låta mer som en dator.
Blir du aldrig trött på alla frågor?""")

GERMAN = _lines("""\
Guten Tag.
Kann man dich einfach so was fragen?
Genau.
Wir sind heute früh mit dem Auto gekommen und haben dann erst mal ewig einen Parkplatz gesucht.
Sie wird im Mai {30=dreißig}.
Schau mal, was ich dabei habe.
Echt jetzt?
Wann macht das Café eigentlich auf?
Wo finde ich denn die {Kasse!Tasse} hier?
Eher nicht.
Mein Opa hatte früher so eine Werkstatt im Keller, und da durfte ich in den Ferien immer helfen, obwohl ich meistens nur im Weg stand.
Und wie {geht's=geht es} dir so?
Wieso?
Das sehe ich auch so.
Ich hatte mir dich ehrlich gesagt ganz anders vorgestellt, irgendwie größer und mit richtigen Armen.
Kommst du nachher noch mit?""")

PAUSED = _lines("""\
Can you tell me where the ...2 cloakroom is?
I came here with my ...2 brother-in-law.
We left early because ...2 it started raining.
It's called, um ...2 a theremin.
I'd like a coffee and ...2 maybe a sandwich.
I was going to buy it but ...2 it was too dear.
Is there a ...2 map somewhere?
She works as an ...2 optician.
I think it was, uh ...2 last Tuesday.
Should we go left or ...2 straight on?
What's your ...2 favourite animal?
I was wondering if ...2 you speak French.
We're trying to get to ...2 the planetarium.
It's a kind of ...2 bottle opener.
The thing I liked best was ...2 the submarine.
We lost our ...2 tickets, I think.
Last summer we ...2 went camping.
It looked very ...2 complicated.
I'll come back when ...2 it's quieter.
Yesterday I ...2 saw you on the news.""")

HELD_OUT = [line.text for line in ENGLISH]

TUNING = """\
Hello there, how is your day going?
What do you think of my jacket?
I bought this at the market yesterday.
Can you tell me what this is?
Do you know where the cafe is?
My sister gave it to me.
Have you ever been to Sweden?
What colour would look good on me?
I am studying biology at the university.
How many people visit you every day?
That is a really good question.
Do robots ever get tired of talking?
Look at what I found outside.
Is it going to rain this afternoon?
Tell me something funny about yourself.
I have never seen a robot before.
Which one do you like best?
We came here on the train.
What should I do with it?
Could you say that again please?
My favourite food is probably pizza.
Are you able to see me?
Guess what I am holding now.
Thanks, it was nice meeting you.""".splitlines()
