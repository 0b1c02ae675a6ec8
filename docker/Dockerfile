# From the repository's root: docker build -f docker/Dockerfile -t graphsvc .
FROM python:3.12-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY graphsvc graphsvc
COPY ingest ingest
COPY cypher cypher
RUN python -m venv /opt/graphsvc && /opt/graphsvc/bin/pip install --no-cache-dir .

FROM python:3.12-slim-bookworm
COPY --from=build /opt/graphsvc /opt/graphsvc
RUN useradd --uid 10001 --user-group --home-dir /var/lib/graphsvc --create-home graphsvc
ENV PATH=/opt/graphsvc/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    GRAPHSVC_HOME=/var/lib/graphsvc
USER 10001:10001
WORKDIR /var/lib/graphsvc
EXPOSE 8400
ENTRYPOINT ["graphsvc"]
CMD ["serve", "--host", "0.0.0.0"]
