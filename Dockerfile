ARG BASE=python:3.15-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HF_HOME=/opt/models NUMBA_CACHE_DIR=/opt/kernels
WORKDIR /source

# Dependencies first, so that a change of code does not fetch them again.
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > needs.txt \
 && pip install --no-cache-dir --constraint constraints.txt --requirement needs.txt

COPY . .
RUN pip install --no-cache-dir --no-deps .
WORKDIR /
RUN gibbslab download && python -c "from gibbslab.app.hosts.server.app import warm_up; warm_up()"

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /tmp gibbs
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/kernels /opt/kernels
COPY --from=build --chown=10001 /opt/models /opt/models
COPY deploy/entrypoint.sh /opt/entrypoint.sh
ENV PATH=/opt/venv/bin:$PATH HF_HOME=/opt/models NUMBA_CACHE_DIR=/tmp/kernels PYTHONUNBUFFERED=1
USER 10001
EXPOSE 5006
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-c", "from http.client import HTTPConnection as C; c = C('127.0.0.1', 5006); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["sh", "/opt/entrypoint.sh"]
CMD ["serve", "--address", "0.0.0.0", "--no-browser"]
