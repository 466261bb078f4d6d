"""Short documents with claims in other words than theirs. A model wrote and labelled them all.

Each case is a question, its documents, the claims that they support, and invented ones.
"""

CASES = [
    (
        "Who is the mayor of Velden?",
        "Velden is a market town on the river Aume. Its mayor, Ilse Brandt, was elected in 2019. "
        "She ran a bakery for twenty years.|The town hall was rebuilt after a fire in 1962.",
        "Ilse Brandt is Velden's mayor.|She won the election in 2019.|She used to be a baker.",
        "The mayor is a robot.|The mayor of Velden is Karl Weber.|She lives in the town hall.",
    ),
    (
        "How long do I have to return an item?",
        "Items can be returned within 45 days of delivery. A receipt is required.|Refunds go to "
        "the original card and take about a week. Sale items cannot be returned.",
        "You have 45 days after delivery.|You need a receipt.|A refund takes around a week.",
        "You can return items within 90 days.|Returns cost five dollars.|Refunds are paid in cash.",
    ),
    (
        "Why was the Orla bridge closed?",
        "Engineers closed the Orla bridge in March after finding cracks in two of its cables.|"
        "A ferry now carries commuters every half hour. Repairs should end by October.",
        "Two cables had cracks.|It was shut in March.|Commuters take a ferry instead.",
        "A ship struck the Orla bridge.|The bridge is haunted.|The engineers went on strike.",
    ),
    (
        "What does the tamlin bird eat?",
        "The tamlin is a small grey bird of the Kesh marshes. It feeds on snails and water "
        "beetles.|Tamlins nest in reeds, and lay three eggs each spring.",
        "It eats snails and beetles.|The bird lives in the Kesh marshes.|Its nests are in reeds.",
        "The tamlin eats seeds and berries.|It can speak French.|Tamlins fly south in winter.",
    ),
    (
        "How do I reset the router?",
        "To reset the router, hold the red button for twelve seconds. The light then blinks "
        "amber.|The default password is printed under the lid.",
        "Press the red button for twelve seconds.|An amber light will blink.|"
        "Look under the lid for the password.",
        "Unplug the router and call support.|The router is made of wood.|"
        "The default password is admin.",
    ),
    (
        "Who founded Norvik Tools?",
        "Norvik Tools was founded in 1974 by Petra Lund, a former ship's engineer.|The firm "
        "makes drills and saws in Tromsø, and employs 340 people.",
        "Petra Lund started the company.|She had worked as an engineer on ships.|"
        "It has 340 employees.",
        "Norvik Tools was founded by Erik Hansen.|The founder was a cat.|"
        "The firm went bankrupt last year.",
    ),
    (
        "What did the trial of Zelapine find?",
        "In a trial of 812 adults, Zelapine cut migraine days by a third.|The commonest side "
        "effect was dry mouth. Children were not studied.",
        "Zelapine reduced migraine days by a third.|812 adults took part.|"
        "Dry mouth was the most common side effect.",
        "Zelapine cured diabetes.|The trial was held on the moon.|Zelapine is safe for children.",
    ),
    (
        "When does the Harlow museum open?",
        "The Harlow museum opens at 11 am from Wednesday to Sunday.|Entry is free for students. "
        "Its best-known exhibit is a Roman helmet.",
        "It opens at 11 am.|Students do not pay for entry.|It is known for a Roman helmet.",
        "The Harlow museum opens at midnight.|The guards are ghosts.|"
        "The museum has a dinosaur skeleton.",
    ),
    (
        "Who won the Dunmore Cup?",
        "Kilbride Rovers beat Ashby 3-1 to win the Dunmore Cup on Saturday.|Their captain, Tom "
        "Okafor, scored twice. Rain delayed the start by an hour.",
        "The winners were Kilbride Rovers.|Tom Okafor scored two goals.|"
        "The match started late because of rain.",
        "Manchester United won the Dunmore Cup.|The referee was a horse.|"
        "Their captain broke his leg.",
    ),
    (
        "Where was Ana Ruiz born?",
        "Ruiz is a native of Lisbon. She moved to Oslo at nineteen to sing in bars.|Her first "
        "album, Salt, came out in 2008.",
        "Ana Ruiz was born in Lisbon.|She sang in bars in Oslo.|"
        "She released her first album in 2008.",
        "Ana Ruiz was born in Madrid.|She is an astronaut.|Her first album won a Grammy.",
    ),
    (
        "How many days of leave do staff get?",
        "Full-time staff receive 28 days of paid leave a year. Up to five may be carried over.|"
        "Requests go to the team lead, two weeks ahead.",
        "They get 28 days each year.|Five days can be carried over.|"
        "Ask your team lead two weeks in advance.",
        "Staff get unlimited leave.|The office is a submarine.|Unused leave is paid out in June.",
    ),
    (
        "What caused the outage?",
        "Tuesday's outage began when a certificate expired on the billing server.|It lasted "
        "94 minutes. No data was lost, and an alert has been added.",
        "An expired certificate caused it.|The outage went on for 94 minutes.|"
        "The team added an alert.",
        "Hackers attacked the billing server.|A squirrel ate the moon.|"
        "The outage was caused by a power cut.",
    ),
]
