# `pairwright serve` without torch, for an export, a `features` model, a lexical matcher or an index of those.
#
#     docker build -t pairwright-serve .
#     docker run --rm -p 127.0.0.1:8000:8000 -v "$PWD/fast:/model:ro" pairwright-serve
FROM python:3.12-slim

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml /source/pyproject.toml
COPY slim /source/slim
COPY pairwright /source/pairwright
RUN pip install --no-cache-dir "/source/slim[serve]"

RUN useradd --create-home pairwright
USER pairwright
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]

# Docker reaches the server only on all addresses of the container. `docker run -p` says who else may.
ENTRYPOINT ["pairwright", "serve", "--host", "0.0.0.0", "--port", "8000"]
CMD ["/model"]
