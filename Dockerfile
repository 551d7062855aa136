FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/tenfold \
    && /opt/tenfold/bin/pip install --no-cache-dir "/source[cluster]"

FROM python:3.11-slim
COPY --from=build /opt/tenfold /opt/tenfold
ENV PATH=/opt/tenfold/bin:$PATH \
    TENFOLD_HOME=/var/lib/tenfold \
    TENFOLD_CACHE=/var/cache/tenfold
RUN useradd --uid 10001 --create-home tenfold \
    && install -d -o tenfold -m 700 $TENFOLD_HOME $TENFOLD_CACHE
USER 10001
WORKDIR /home/tenfold

# The kernels suit the processor that builds the image. On another kind they are compiled again at
# start, which is why the cache stays writable.
RUN python -m service.training.warm_up

EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["tenfold"]
CMD ["serve", "--host", "0.0.0.0"]
