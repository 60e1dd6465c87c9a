"""Small tokenizers of every family, learned from the sample and written by transformers."""

import io
import json
from functools import cache
from pathlib import Path

import sentencepiece
import tokenizers
import transformers

SAMPLE = Path(__file__).parents[2] / "data/sample"
SIZE = 400
LANGUAGE_PREFIXES = [">>deu<<", ">>ita<<"]


def sample(*languages: str) -> list[str]:
    texts = [(SAMPLE / f"mono.{language}.txt").read_text("utf-8") for language in languages]
    return [line for text in texts for line in text.splitlines()[:600]]


@cache
def sentencepiece_model(*languages: str, **options) -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*sample(*languages), "0123456789 <>/_[]|-:;'\"()"]),
        model_writer=model,
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **{"vocab_size": SIZE, **options},
    )
    return model.getvalue()


def word_piece(folder: Path):
    learner = tokenizers.BertWordPieceTokenizer(lowercase=False)
    learner.train_from_iterator(sample("de", "en"), SIZE, show_progress=False)
    # The learner numbers its tokens in hash order.
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = special + sorted(set(learner.get_vocab()) - set(special))
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", "utf-8")
    return transformers.BertTokenizer.from_pretrained(folder, do_lower_case=False)


def byte_level(folder: Path, kind, special: list[str]):
    learner = tokenizers.ByteLevelBPETokenizer()
    lines = sample("de", "en")
    learner.train_from_iterator(lines, SIZE, show_progress=False, special_tokens=special)
    learner.save_model(str(folder))
    return kind.from_pretrained(folder)


def from_sentencepiece(folder: Path, kind, **options):
    model = sentencepiece_model("de", "en", **options)
    (folder / kind.vocab_files_names["vocab_file"]).write_bytes(model)
    return kind.from_pretrained(folder)


def marian(folder: Path, separate: bool = False, **options):
    """English to German. As in OPUS-MT, ids follow neither SentencePiece model."""
    models = [folder / "source.spm", folder / "target.spm"]
    pieces = []
    for path, language in zip(models, ["en", "de"], strict=True):
        path.write_bytes(sentencepiece_model(language, **options))
        model = sentencepiece.SentencePieceProcessor(model_file=str(path))
        pieces.append({model.id_to_piece(id) for id in range(3, len(model))})
    source, target = pieces
    vocabularies = {"vocab.json": source | target | set(LANGUAGE_PREFIXES)}
    if separate:
        vocabularies = {"vocab.json": source, "target_vocab.json": target}
    for name, vocabulary in vocabularies.items():
        tokens = ["</s>", "<unk>", *sorted(vocabulary), "<pad>"]
        (folder / name).write_text(json.dumps({token: id for id, token in enumerate(tokens)}))
    files = [str(path) for path in [*models, *(folder / name for name in vocabularies)]]
    return transformers.MarianTokenizer(*files, separate_vocabs=separate)


FAIRSEQ_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
T5_IDS = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
BUILDERS = {
    "bert": word_piece,
    "roberta": lambda at: byte_level(at, transformers.RobertaTokenizer, FAIRSEQ_SPECIAL),
    "bart": lambda at: byte_level(at, transformers.BartTokenizer, FAIRSEQ_SPECIAL),
    "gpt2": lambda at: byte_level(at, transformers.GPT2Tokenizer, ["<|endoftext|>"]),
    "xlm-roberta": lambda at: from_sentencepiece(at, transformers.XLMRobertaTokenizer),
    "camembert": lambda at: from_sentencepiece(at, transformers.CamembertTokenizer),
    "mbart": lambda at: from_sentencepiece(at, transformers.MBartTokenizer),
    "mbart50": lambda at: from_sentencepiece(at, transformers.MBart50Tokenizer),
    "t5": lambda at: from_sentencepiece(at, transformers.T5Tokenizer, **T5_IDS),
    "marian": marian,
}


def write(family: str, folder: Path) -> None:
    """Writes the family's own vocabulary files, and what `save_pretrained` adds to them."""
    folder.mkdir(parents=True, exist_ok=True)
    BUILDERS[family](folder).save_pretrained(folder)
