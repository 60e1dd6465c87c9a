#!/usr/bin/env python3
"""Writes data/sample: synthetic text in English, German, Italian and Romanian.

A sentence is drawn as a meaning, which each language words in exactly one way.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

SEED = 1
FOLDER = Path(__file__).resolve().parent.parent / "data" / "sample"
PAIRS = ["it-de", "it-en", "it-ro", "de-en", "de-ro", "ro-en"]
SPLITS = {"train": 1200, "dev": 100, "test": 200}
MONO_LINES = 1500
WORDS_A_SENTENCE = range(4, 13)


@dataclass(frozen=True)
class Word:
    """A word's forms in each language, in the order that its table states."""

    en: list[str]
    de: list[str]
    it: list[str]
    ro: list[str]


def table(rows: str) -> list[Word]:
    cells = (row.split("|") for row in rows.strip().splitlines())
    return [Word(*(cell.split() for cell in row)) for row in cells]


# Nouns: singular, plural, then gender. Romanian adds both forms with the article.
PEOPLE = table("""
man men | Mann Männer m | uomo uomini m | bărbat bărbați m bărbatul bărbații
woman women | Frau Frauen f | donna donne f | femeie femei f femeia femeile
boy boys | Junge Jungen m | ragazzo ragazzi m | băiat băieți m băiatul băieții
girl girls | Mädchen Mädchen n | ragazza ragazze f | fată fete f fata fetele
child children | Kind Kinder n | bambino bambini m | copil copii m copilul copiii
doctor doctors | Arzt Ärzte m | medico medici m | medic medici m medicul medicii
cook cooks | Koch Köche m | cuoco cuochi m | bucătar bucătari m bucătarul bucătarii
farmer farmers | Bauer Bauern m | contadino contadini m | țăran țărani m țăranul țăranii
friend friends | Freund Freunde m | amico amici m | prieten prieteni m prietenul prietenii
prince princes | Prinz Prinzen m | principe principi m | prinț prinți m prințul prinții
queen queens | Königin Königinnen f | regina regine f | regină regine f regina reginele
mother mothers | Mutter Mütter f | madre madri f | mamă mame f mama mamele
father fathers | Vater Väter m | padre padri m | tată tați m tatăl tații
sister sisters | Schwester Schwestern f | sorella sorelle f | soră surori f sora surorile
brother brothers | Bruder Brüder m | fratello fratelli m | frate frați m fratele frații
aunt aunts | Tante Tanten f | zia zie f | mătușă mătuși f mătușa mătușile
student students | Student Studenten m | studente studenti m | student studenți m studentul studenții
soldier soldiers | Soldat Soldaten m | soldato soldati m | soldat soldați m soldatul soldații
painter painters | Maler Maler m | pittore pittori m | pictor pictori m pictorul pictorii
baker bakers | Bäcker Bäcker m | fornaio fornai m | brutar brutari m brutarul brutarii
grandmother grandmothers | Großmutter Großmütter f | nonna nonne f | bunică bunici f bunica bunicile
""")
FOODS = table("""
apple apples | Apfel Äpfel m | mela mele f | măr mere n mărul merele
pear pears | Birne Birnen f | pera pere f | pară pere f para perele
potato potatoes | Kartoffel Kartoffeln f | patata patate f | cartof cartofi m cartoful cartofii
tomato tomatoes | Tomate Tomaten f | pomodoro pomodori m | roșie roșii f roșia roșiile
mushroom mushrooms | Pilz Pilze m | fungo funghi m | ciupercă ciuperci f ciuperca ciupercile
onion onions | Zwiebel Zwiebeln f | cipolla cipolle f | ceapă cepe f ceapa cepele
carrot carrots | Karotte Karotten f | carota carote f | morcov morcovi m morcovul morcovii
""")
CONTAINERS = table("""
box boxes | Schachtel Schachteln f | scatola scatole f | cutie cutii f cutia cutiile
bottle bottles | Flasche Flaschen f | bottiglia bottiglie f | sticlă sticle f sticla sticlele
suitcase suitcases | Koffer Koffer m | valigia valigie f | valiză valize f valiza valizele
bag bags | Tasche Taschen f | borsa borse f | geantă genți f geanta gențile
wardrobe wardrobes | Schrank Schränke m | armadio armadi m | dulap dulapuri n dulapul dulapurile
backpack backpacks | Rucksack Rucksäcke m | zaino zaini m | rucsac rucsacuri n rucsacul rucsacurile
""")
GOODS = table("""
book books | Buch Bücher n | libro libri m | carte cărți f cartea cărțile
table tables | Tisch Tische m | tavolo tavoli m | masă mese f masa mesele
chair chairs | Stuhl Stühle m | sedia sedie f | scaun scaune n scaunul scaunele
key keys | Schlüssel Schlüssel m | chiave chiavi f | cheie chei f cheia cheile
shirt shirts | Hemd Hemden n | camicia camicie f | cămașă cămăși f cămașa cămășile
hat hats | Hut Hüte m | cappello cappelli m | pălărie pălării f pălăria pălăriile
bicycle bicycles | Fahrrad Fahrräder n | bicicletta biciclette f | bicicletă biciclete f bicicleta bicicletele
glass glasses | Glas Gläser n | bicchiere bicchieri m | pahar pahare n paharul paharele
lamp lamps | Lampe Lampen f | lampada lampade f | lampă lămpi f lampa lămpile
carpet carpets | Teppich Teppiche m | tappeto tappeti m | covor covoare n covorul covoarele
umbrella umbrellas | Schirm Schirme m | ombrello ombrelli m | umbrelă umbrele f umbrela umbrelele
plate plates | Teller Teller m | piatto piatti m | farfurie farfurii f farfuria farfuriile
spoon spoons | Löffel Löffel m | cucchiaio cucchiai m | lingură linguri f lingura lingurile
mirror mirrors | Spiegel Spiegel m | specchio specchi m | oglindă oglinzi f oglinda oglinzile
pillow pillows | Kissen Kissen n | cuscino cuscini m | pernă perne f perna pernele
""")
THINGS = CONTAINERS + GOODS

# Places: singular, then gender. Romanian has its genitive instead.
PLACES = table("""
garden | Garten m | giardino m | grădină grădinii
kitchen | Küche f | cucina f | bucătărie bucătăriei
school | Schule f | scuola f | școală școlii
house | Haus n | casa f | casă casei
church | Kirche f | chiesa f | biserică bisericii
park | Park m | parco m | parc parcului
castle | Schloss n | castello m | castel castelului
hotel | Hotel n | albergo m | hotel hotelului
stadium | Stadion n | stadio m | stadion stadionului
museum | Museum n | museo m | muzeu muzeului
library | Bibliothek f | biblioteca f | bibliotecă bibliotecii
theatre | Theater n | teatro m | teatru teatrului
hospital | Krankenhaus n | ospedale m | spital spitalului
factory | Fabrik f | fabbrica f | fabrică fabricii
""")

# Prepositions. Italian ends in the stem that fuses with the article; a Romanian one of two
# words takes the genitive.
PREPOSITIONS = table("""
in | in | ne | în
beside | neben | accanto a | lângă
behind | hinter | dietro a | în spatele
in front of | vor | davanti a | în fața
""")

# Adjectives. Italian and Romanian: masculine and feminine singular, then both plurals.
PERSON_ADJECTIVES = table("""
young | jung | giovane giovane giovani giovani | tânăr tânără tineri tinere
tired | müde | stanco stanca stanchi stanche | obosit obosită obosiți obosite
happy | glücklich | felice felice felici felici | fericit fericită fericiți fericite
sad | traurig | triste triste tristi tristi | trist tristă triști triste
rich | reich | ricco ricca ricchi ricche | bogat bogată bogați bogate
poor | arm | povero povera poveri povere | sărac săracă săraci sărace
ill | krank | malato malata malati malate | bolnav bolnavă bolnavi bolnave
""")
THING_ADJECTIVES = table("""
big | groß | grande grande grandi grandi | mare mare mari mari
small | klein | piccolo piccola piccoli piccole | mic mică mici mici
green | grün | verde verde verdi verdi | verde verde verzi verzi
yellow | gelb | giallo gialla gialli gialle | galben galbenă galbeni galbene
white | weiß | bianco bianca bianchi bianche | alb albă albi albe
black | schwarz | nero nera neri nere | negru neagră negri negre
clean | sauber | pulito pulita puliti pulite | curat curată curați curate
dirty | schmutzig | sporco sporca sporchi sporche | murdar murdară murdari murdare
red | rot | rosso rossa rossi rosse | roșu roșie roșii roșii
heavy | schwer | pesante pesante pesanti pesanti | greu grea grei grele
""")

# Verbs: third person singular and plural, then the participle (in English, the simple past).
GENERAL_VERBS = table("""
sees see saw | sieht sehen gesehen | vede vedono visto | vede văd văzut
buys buy bought | kauft kaufen gekauft | compra comprano comprato | cumpără cumpără cumpărat
sells sell sold | verkauft verkaufen verkauft | vende vendono venduto | vinde vând vândut
finds find found | findet finden gefunden | trova trovano trovato | găsește găsesc găsit
hides hide hid | versteckt verstecken versteckt | nasconde nascondono nascosto | ascunde ascund ascuns
washes wash washed | wäscht waschen gewaschen | lava lavano lavato | spală spală spălat
draws draw drew | zeichnet zeichnen gezeichnet | disegna disegnano disegnato | desenează desenează desenat
loses lose lost | verliert verlieren verloren | perde perdono perso | pierde pierd pierdut
touches touch touched | berührt berühren berührt | tocca toccano toccato | atinge ating atins
steals steal stole | stiehlt stehlen gestohlen | ruba rubano rubato | fură fură furat
""")
FOOD_VERBS = table("""
eats eat ate | isst essen gegessen | mangia mangiano mangiato | mănâncă mănâncă mâncat
fries fry fried | brät braten gebraten | frigge friggono fritto | prăjește prăjesc prăjit
""")
CONTAINER_VERBS = table("""
opens open opened | öffnet öffnen geöffnet | apre aprono aperto | deschide deschid deschis
closes close closed | schließt schließen geschlossen | chiude chiudono chiuso | închide închid închis
""")
INTRANSITIVE_VERBS = table("""
sleeps sleep slept | schläft schlafen geschlafen | dorme dormono dormito | doarme dorm dormit
works work worked | arbeitet arbeiten gearbeitet | lavora lavorano lavorato | lucrează lucrează lucrat
sings sing sang | singt singen gesungen | canta cantano cantato | cântă cântă cântat
dances dance danced | tanzt tanzen getanzt | balla ballano ballato | dansează dansează dansat
waits wait waited | wartet warten gewartet | aspetta aspettano aspettato | așteaptă așteaptă așteptat
cries cry cried | weint weinen geweint | piange piangono pianto | plânge plâng plâns
""")
TRANSITIVE_VERBS = [
    *((verb, FOODS + THINGS) for verb in GENERAL_VERBS),
    *((verb, FOODS) for verb in FOOD_VERBS),
    *((verb, CONTAINERS) for verb in CONTAINER_VERBS),
]
BE, HAVE = table("""
is are | ist sind | è sono | este sunt
has have | hat haben | ha hanno | a au
""")

Determiner = Literal["the", "the-plural", "a", "two"]
DEFINITE: list[Determiner] = ["the", "the", "the-plural"]
ANY_DETERMINER: list[Determiner] = [*DEFINITE, "a", "two"]


@dataclass(frozen=True)
class Phrase:
    determiner: Determiner
    noun: Word
    adjective: Word | None

    @property
    def plural(self) -> bool:
        return self.determiner in ("the-plural", "two")


@dataclass(frozen=True)
class Meaning:
    subject: Phrase
    verb: Word
    negative: bool
    question: bool
    past: bool = False
    object: Phrase | None = None
    # The adjective after "to be".
    quality: Word | None = None
    # A preposition and a place.
    location: tuple[Word, Word] | None = None


def english_phrase(phrase: Phrase) -> list[str]:
    words = phrase.adjective.en if phrase.adjective else []
    words = [*words, phrase.noun.en[phrase.plural]]
    indefinite = "an" if words[0][0] in "aeiou" else "a"
    return [{"a": indefinite, "two": "two"}.get(phrase.determiner, "the"), *words]


def english(meaning: Meaning) -> list[str]:
    plural = meaning.subject.plural
    finite = meaning.verb.en[2 if meaning.past else plural]
    rest = ["not"] if meaning.negative else []
    if meaning.quality:
        rest += meaning.quality.en
    elif meaning.negative or meaning.question:
        finite = "did" if meaning.past else ["does", "do"][plural]
        rest.append(meaning.verb.en[1])
    if meaning.object:
        rest += english_phrase(meaning.object)
    if meaning.location:
        preposition, place = meaning.location
        rest += [*preposition.en, "the", *place.en]
    return with_inversion(meaning, english_phrase(meaning.subject), finite) + rest


def with_inversion(meaning: Meaning, subject: list[str], finite: str) -> list[str]:
    return [finite, *subject] if meaning.question else [*subject, finite]


def german_phrase(phrase: Phrase, accusative: bool) -> list[str]:
    gender = phrase.noun.de[2]
    if phrase.plural:
        article, ending = ("zwei", "e") if phrase.determiner == "two" else ("die", "en")
    elif accusative and gender == "m":
        article, ending = "einen" if phrase.determiner == "a" else "den", "en"
    elif phrase.determiner == "a":
        article = "eine" if gender == "f" else "ein"
        ending = {"m": "er", "f": "e", "n": "es"}[gender]
    else:
        article, ending = {"m": "der", "f": "die", "n": "das"}[gender], "e"
    stems = phrase.adjective.de if phrase.adjective else []
    adjectives = [stem.removesuffix("e") + ending for stem in stems]
    return [article, *adjectives, phrase.noun.de[phrase.plural]]


def german(meaning: Meaning) -> list[str]:
    finite = (HAVE if meaning.past else meaning.verb).de[meaning.subject.plural]
    subject = german_phrase(meaning.subject, accusative=False)
    words = with_inversion(meaning, subject, finite)
    if meaning.object:
        words += german_phrase(meaning.object, accusative=True)
    if meaning.negative:
        words.append("nicht")
    if meaning.quality:
        words += meaning.quality.de
    if meaning.location:
        preposition, place = meaning.location
        dative = [*preposition.de, "der" if place.de[1] == "f" else "dem"]
        words += [*(["im"] if dative == ["in", "dem"] else dative), place.de[0]]
    if meaning.past:
        words.append(meaning.verb.de[2])
    return words


def italian_article(determiner: Determiner, noun: str, gender: str) -> str:
    vowel = noun[0] in "aeiou"
    impure = noun[0] == "z" or (noun[0] == "s" and noun[1] not in "aeiou")
    if determiner == "two":
        return "due"
    if determiner == "the-plural":
        return "le" if gender == "f" else "gli" if vowel or impure else "i"
    if determiner == "a" and gender == "f":
        return "un'" if vowel else "una"
    if determiner == "a":
        return "uno" if impure else "un"
    return "l'" if vowel else "la" if gender == "f" else "lo" if impure else "il"


def italian_agreement(phrase: Phrase) -> int:
    return 2 * phrase.plural + (phrase.noun.it[2] == "f")


def italian_phrase(phrase: Phrase) -> list[str]:
    noun = phrase.noun.it[phrase.plural]
    words = [italian_article(phrase.determiner, noun, phrase.noun.it[2]), noun]
    if phrase.adjective:
        words.append(phrase.adjective.it[italian_agreement(phrase)])
    return words


def italian(meaning: Meaning) -> list[str]:
    plural, verb = meaning.subject.plural, meaning.verb.it
    words = italian_phrase(meaning.subject) + ["non"] * meaning.negative
    words += [HAVE.it[plural], verb[2]] if meaning.past else [verb[plural]]
    if meaning.object:
        words += italian_phrase(meaning.object)
    if meaning.quality:
        words.append(meaning.quality.it[italian_agreement(meaning.subject)])
    if meaning.location:
        preposition, place = meaning.location
        *adverb, stem = preposition.it
        article = italian_article("the", *place.it)
        words += [*adverb, f"{stem}l{'' if article == 'il' else article}", place.it[0]]
    return words


def romanian_feminine(phrase: Phrase) -> bool:
    """A neuter noun is masculine in the singular and feminine in the plural."""
    return phrase.noun.ro[2] in ("fn" if phrase.plural else "f")


def romanian_agreement(phrase: Phrase) -> int:
    return 2 * phrase.plural + romanian_feminine(phrase)


def romanian_phrase(phrase: Phrase) -> list[str]:
    if phrase.determiner in DEFINITE:
        words = [phrase.noun.ro[3 + phrase.plural]]
    else:
        numeral = ["un", "o", "doi", "două"][romanian_agreement(phrase)]
        words = [numeral, phrase.noun.ro[phrase.plural]]
    if phrase.adjective:
        words.append(phrase.adjective.ro[romanian_agreement(phrase)])
    return words


def romanian(meaning: Meaning) -> list[str]:
    plural, verb = meaning.subject.plural, meaning.verb.ro
    words = romanian_phrase(meaning.subject) + ["nu"] * meaning.negative
    words += [HAVE.ro[plural], verb[2]] if meaning.past else [verb[plural]]
    if meaning.object:
        words += romanian_phrase(meaning.object)
    if meaning.quality:
        words.append(meaning.quality.ro[romanian_agreement(meaning.subject)])
    if meaning.location:
        preposition, place = meaning.location
        words += [*preposition.ro, place.ro[len(preposition.ro) == 2]]
    return words


LANGUAGES: dict[str, Callable[[Meaning], list[str]]] = {
    "en": english,
    "de": german,
    "it": italian,
    "ro": romanian,
}


def write_out(meaning: Meaning, language: str) -> str:
    text = " ".join(LANGUAGES[language](meaning)).replace("' ", "'")
    return text[0].upper() + text[1:] + ("?" if meaning.question else ".")


def draw_meaning(rng: random.Random) -> Meaning:
    def phrase(determiners: list[Determiner], nouns: list[Word], adjectives: list[Word]) -> Phrase:
        adjective = rng.choice(adjectives) if rng.random() < 0.4 else None
        return Phrase(rng.choice(determiners), rng.choice(nouns), adjective)

    mood, template = rng.random(), rng.random()
    negative, question = mood < 0.2, mood > 0.8
    if template < 0.1:
        nouns, adjectives = rng.choice(
            [(PEOPLE, PERSON_ADJECTIVES), (FOODS + THINGS, THING_ADJECTIVES)]
        )
        subject = Phrase(rng.choice(DEFINITE), rng.choice(nouns), None)
        return Meaning(subject, BE, negative, question, quality=rng.choice(adjectives))

    # A negated indefinite has its own words ("kein", "nessuno"), which the grammar leaves out.
    determiners = DEFINITE if negative else ANY_DETERMINER
    subject = phrase(determiners, PEOPLE, PERSON_ADJECTIVES)
    past = rng.random() < 0.35
    location = (rng.choice(PREPOSITIONS), rng.choice(PLACES))
    if template < 0.3:
        verb = rng.choice(INTRANSITIVE_VERBS)
        return Meaning(subject, verb, negative, question, past, location=location)
    verb, nouns = rng.choice(TRANSITIVE_VERBS)
    thing = phrase(determiners, nouns, THING_ADJECTIVES)
    where = location if rng.random() < 0.3 else None
    return Meaning(subject, verb, negative, question, past, thing, location=where)


def translations(rng: random.Random) -> Iterator[dict[str, str]]:
    """Yields sentences in every language. No two differ only in their punctuation."""
    seen: set[str] = set()
    while True:
        meaning = draw_meaning(rng)
        sentences = {language: write_out(meaning, language) for language in LANGUAGES}
        unpunctuated = {sentence[:-1] for sentence in sentences.values()}
        fits = all(len(text.split()) in WORDS_A_SENTENCE for text in unpunctuated)
        if fits and seen.isdisjoint(unpunctuated):
            seen |= unpunctuated
            yield sentences


def save(name: str, rows: list[dict[str, str]], language: str) -> None:
    text = "".join(row[language] + "\n" for row in rows)
    (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    source = translations(random.Random(SEED))
    for split, count in SPLITS.items():
        rows = list(islice(source, count))
        for pair in PAIRS:
            for language in pair.split("-"):
                save(f"{split}.{pair}.{language}", rows, language)
    for language in LANGUAGES:
        save(f"mono.{language}.txt", list(islice(source, MONO_LINES)), language)


if __name__ == "__main__":
    main()
