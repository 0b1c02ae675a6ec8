"""Stands in for scontrol where there is no Slurm. Its first argument is a file of its state."""

import json
import sys
import time
from pathlib import Path


def main(path, words):
    state = json.loads(path.read_text())
    if words[1:] == ["show", "nodes"]:
        for node, reason in state["reasons"].items():
            print(f"NodeName={node} CoresPerSocket=1\n   Partitions=gpu")
            print(f"   Reason={reason} [root@2026-01-01T00:00:00]\n" if reason else "")
        return None
    if words[1:3] == ["show", "job"]:
        fields = " ".join(f"{name}={text}" for name, text in state["jobs"][words[3]].items())
        print(f"JobId={words[3]} JobName=train\n   {fields}\n   Command=train.sh")
        return None
    if state["refusal"]:
        return state["refusal"]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    for node in filter(None, given.get("nodename", "").split(",")):
        state["reasons"][node] = given.get("reason", "")
    if words[0] == "requeue":
        state["jobs"][words[1]] |= {"JobState": "PENDING", "NodeList": ""}
    state["changes"].append(words)
    # The test reads it meanwhile.
    path.with_suffix(".new").write_text(json.dumps(state))
    path.with_suffix(".new").replace(path)
    while path.with_suffix(".hang").exists():
        time.sleep(0.02)
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
