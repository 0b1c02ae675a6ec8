"""Pushes that each leave a trace of their own in the graph."""

import json


def agent_report(host, time, texts):
    """Xid 13 is an application's error, which opens no incident."""
    events = [{"kind": "xid", "gpu": 0, "code": 13, "time": time, "text": text} for text in texts]
    metrics = 'DCGM_FI_DEV_GPU_TEMP{gpu="0"} 61\n'
    return json.dumps({"host": host, "time": time, "metrics": metrics, "events": events}).encode()


def stored_xids(database, cluster):
    query = """MATCH (event:Event {cluster: $cluster}) WHERE event.name IS NOT NULL
        AND event.code = 13 RETURN event.text AS text ORDER BY text"""
    return [row["text"] for row in database.run(query, {"cluster": cluster})]
