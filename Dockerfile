FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY app app
COPY models models
COPY migrations migrations
COPY examples examples
RUN python -m venv /opt/plainfit \
    && /opt/plainfit/bin/pip install --no-cache-dir --constraint requirements.lock ".[dask,s3]"

FROM python:3.13-slim
RUN useradd --create-home --uid 10001 plainfit && install --directory --owner plainfit /data
COPY --from=build /opt/plainfit /opt/plainfit
ENV PATH=/opt/plainfit/bin:$PATH PLAINFIT_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["plainfit"]
CMD ["serve", "--host", "0.0.0.0"]
