# Everything but Triton: ingest, the web pages, uploads and the commands.
FROM python:3.11.13-slim-bookworm

WORKDIR /src
COPY . .
RUN pip install --no-cache-dir "uv>=0.14,<0.15" \
    && UV_PROJECT_ENVIRONMENT=/opt/pockmark uv sync --no-cache --frozen --no-dev --no-editable \
        --extra drone --extra service --extra web \
    && useradd --uid 1000 --create-home pockmark \
    && install -d -o pockmark -g pockmark /store /spool /backups

ENV PATH=/opt/pockmark/bin:${PATH}
USER 1000:1000
WORKDIR /home/pockmark
CMD ["pockmark", "--help"]
