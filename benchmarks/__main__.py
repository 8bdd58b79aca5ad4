"""Every benchmark in turn: `python -m benchmarks DATA WORK [--only NAME]...`. It takes hours.

What each prints is kept in WORK as NAME.txt, and one that has finished is not run again.
"""

import shlex
import subprocess
import sys
from pathlib import Path

import typer

from benchmarks.corpora import enlarged, sized
from benchmarks.harness import measure, nnlm_job
from nnlm.corpus.holdout import SPLITS

NEWS, CHINESE, ENGLISH = "{data}/news-zh.txt.xz", "{data}/chinese.txt", "{data}/english.txt"
SETS = "--similarity {data}/wordsim-240.txt {data}/wordsim-297.txt"
SETS += " --analogy {data}/ca-translated.txt"
TYPOS = "{data}/typos-law.tsv {data}/typos-learners.tsv"
LAW = " ".join(f"{{data}}/law-zh.{split}.txt" for split in SPLITS)
COMMANDS = {
    "sweep": f"sweep {CHINESE} {ENGLISH} {{work}}",
    "segmenter": f"segmenter {NEWS}",
    "segmenter-check": f"segmenter {NEWS} --check",
    "counts": f"counts {NEWS} {{work}}",
    "agreement": f"agreement {NEWS} {{work}}",
    "scores": f"scores everything {NEWS} {CHINESE} {{work}} {TYPOS}",
    "law-tokens": f"decoders prepare {{work}}/law {LAW}",
    "news-tokens": f"decoders prepare {{work}}/news {NEWS}",
    "law-pruning": "decoders quality {work}/law lmplz=0,0,0,1 lmplz=0,3,3,3 lmplz=0,28 "
    "srilm-kn=1e-7 srilm-kn=1e-6 srilm-kn=2e-5 srilm-katz=1e-7 srilm-katz=1.5e-6 "
    "srilm-katz=3e-5 opengrm=2040000 opengrm=410000 opengrm=41000",
    "news-pruning": "decoders quality {work}/news lmplz=0,0,0,1 lmplz=0,2,2,3 lmplz=0,22 "
    "srilm-kn=1.2e-8 srilm-kn=1.5e-7 srilm-kn=2.5e-6 opengrm=14000000 opengrm=2800000 "
    "opengrm=280000 varikn=0.015 varikn=0.1 varikn=2",
    "mixing": "decoders speed {work}/law {work}/news 1.3e-7",
    "pruning-growth": "decoders growth {data}/law-zh.train.txt {work}",
    "lexicon": f"decoders lexicon {NEWS}",
    "treebank": "perplexity treebank {data}/ptb",
    "other-corpora": f"perplexity others {CHINESE} {ENGLISH}",
    "baseline": "neural baseline {run} --seconds 600 --rates 0.004 0.006",
    "race": "neural ours {run} --seconds 150",
    "ranks": "neural ranks {run}",
    "vectors": f"vectors {{tokens}} {{work}} {SETS}",
    "vector-queries": "vectors_queries {run}",
    "terms": "words terms {data}/law-zh.train.txt {data}/terms-law.txt",
    "learning": f"words learning {LAW}",
    "sentences": "words sentences {run} {data}/sentences-stsb.tsv {data}/sentences-lcqmc.tsv",
    "explore": f"explore {{run}} {CHINESE}",
    "formats": f"input formats {NEWS}",
    "cleaning": f"input cleaning {NEWS} {ENGLISH}",
    "growth": f"input growth {NEWS}",
    "filter-quality": f"filtering quality {{work}} {{run}} --text {CHINESE} --text {ENGLISH}",
    "filter-speed": f"filtering speed {NEWS} {{work}}",
    "near-copies": f"filtering copies {NEWS} {{work}}",
    "crowd": f"filtering crowd {NEWS} {{work}}",
    "faults": "faults {small} --set train.epochs=1",
}


def main(data: Path, work: Path, only: list[str] = [*COMMANDS]) -> None:  # noqa: B006
    work.mkdir(parents=True, exist_ok=True)
    news, run = Path(NEWS.format(data=data)), work / "news-run"
    for name in only:
        if not (kept := work / f"{name}.txt").exists():
            if "{run}" in COMMANDS[name]:
                measure(nnlm_job(news, run, "windows,svd,ngram_lm,cooccur,terms"))
            tokens = enlarged(news, 1, work) if "{tokens}" in COMMANDS[name] else None
            small = sized(news, 10**5, work, spaced=False) if "{small}" in COMMANDS[name] else None
            module, *arguments = (
                word.format(data=data, work=work, run=run, tokens=tokens, small=small)
                for word in shlex.split(COMMANDS[name])
            )
            command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
            kept.write_bytes(subprocess.check_output(command))
        print(f"## {name}\n\n{kept.read_text('utf-8')}", flush=True)


if __name__ == "__main__":
    typer.run(main)
