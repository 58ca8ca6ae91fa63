"""What the benchmark's visitor says: model-written turns of five to eight words."""

# Thinking ahead was tuned on these alone.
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

HELD_OUT = """\
Good morning, who built you exactly?
Does this scarf go with my shirt?
I picked it up on holiday.
Any idea how old this thing is?
Where can I leave my umbrella?
The children wanted to say hello.
Would you like to try one?
How long have you been standing here?
I work night shifts at the hospital.
Can you read the label for me?
Sometimes I forget where I parked.
What music do you listen to?
Our teacher told us about you.
Is there a lift to the roof?
This belonged to my late grandfather.
Why are your eyes so blue?
I am not sure about that.
Do you remember what I showed you?
Please recommend a book about space.
It took three weeks to knit.
Should I keep it or sell it?
Nobody at home will believe this.
When does the last tour start?
Well, I had better get going.""".splitlines()
