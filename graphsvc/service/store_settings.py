"""The settings that one address gives: `--prometheus URL`."""

import json
import os
import re
import time
from contextlib import closing
from urllib.parse import urlencode

from graphsvc.ingest.collect.post_mortem import fitted, naming_the_store
from graphsvc.ingest.collect.settings import PrometheusSource, checked_url
from graphsvc.ingest.collect.store.api import QueryApi
from graphsvc.ingest.collect.store.survey import survey
from graphsvc.model.errors import ConfigError
from graphsvc.service.config import Config, template

TOKEN_VARIABLE = "PROMETHEUS_TOKEN"
_TIMEOUT_S = 60
_SLOTS = 60  # in the window, as by default
# What follows the server's own address in one that was copied from a browser or a script.
_PAGE = re.compile(r"/(?:graph|query|vmui|api/v1(?:/\w*)?)/?(?:[?#].*)?$")


def source_at(url: str, config: Config) -> PrometheusSource:
    """The configured source with that address, which has the token and the labels, or a new one."""
    try:
        url = _PAGE.sub("", checked_url(url.strip()), count=1).rstrip("/")
    except ValueError as error:
        raise ConfigError(f"--prometheus {error}") from None
    for source in config.sources:
        if source.kind == "prometheus" and source.url.rstrip("/") == url:
            return source
    name = "prometheus"
    while any(source.name == name for source in config.sources):
        name += "_"
    variable = TOKEN_VARIABLE if os.environ.get(TOKEN_VARIABLE) else ""
    return PrometheusSource(
        name=name, kind="prometheus", url=url, token_env=variable, timeout_s=_TIMEOUT_S
    )


def with_store(config: Config, url: str) -> Config:
    """Adds the source, and keeps to its scrape interval wherever the configuration is silent."""
    source = source_at(url, config)
    with naming_the_store(source), closing(QueryApi(source)) as api:
        scrape_s = survey(api, config.metrics, time.time()).scrape_s
    pace = {}
    if config.model_fields_set.isdisjoint(("interval_s", "window_s")):
        interval_s = max(config.interval_s, scrape_s)
        pace = {"interval_s": interval_s, "window_s": _SLOTS * interval_s}
    others = [each for each in config.sources if each is not source]
    return config.model_copy(update={**pace, "sources": [fitted(source, scrape_s), *others]})


def template_for(url: str) -> str:
    """The commented configuration, with that store's settings in force."""
    config = with_store(Config(), url)
    source = config.sources[0]
    assert source.kind == "prometheus"
    token = f'\ntoken_env = "{source.token_env}"' if source.token_env else ""
    url = f"{source.url}?{urlencode(source.parameters)}".removesuffix("?")
    text = template()
    for commented, line in (
        (r"#interval_s = .*", f"interval_s = {config.interval_s:g}"),
        (r"#window_s = .*", f"window_s = {config.window_s:g}"),
        (r"#stale_after_s = .*", f"stale_after_s = {source.stale_after_s:g}"),
        (
            r'#\[\[sources]]\n#name = "prometheus"\n#kind = .*\n#url = .*',
            '[[sources]]\nname = "prometheus"\nkind = "prometheus"\n'
            f"url = {json.dumps(url, ensure_ascii=False)}{token}",
        ),
    ):
        text = re.sub(commented, line.replace("\\", r"\\"), text, count=1)
    return text
