# The full image has the compiler that a dependency needs where it has no wheel.
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY mnemolog mnemolog
RUN python -m venv /opt/mnemolog && /opt/mnemolog/bin/pip install --no-cache-dir \
    --constraint constraints.txt ".[cluster,server,mcp,openai,mem0,documents]"

FROM python:3.11-slim-bookworm
# A new volume takes its owner from the folder it is mounted on.
RUN useradd --create-home --uid 10001 mnemolog && install -d -o mnemolog /models
COPY --from=build /opt/mnemolog /opt/mnemolog
ENV PATH=/opt/mnemolog/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/models/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1 \
    TIKTOKEN_CACHE_DIR=/models/tiktoken
USER 10001
WORKDIR /home/mnemolog
CMD ["mnemolog", "--help"]
