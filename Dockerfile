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
# A platform that picks its own user id puts it in group 0.
RUN useradd --create-home --uid 10001 plainfit \
    && install --directory --owner plainfit --group 0 --mode 775 /data /backups
COPY --from=build /opt/plainfit /opt/plainfit
ENV PATH=/opt/plainfit/bin:$PATH PLAINFIT_DATA_DIR=/data
# No code is loaded from the data folder, though it is the working one.
ENV PYTHONSAFEPATH=1 HOME=/home/plainfit NUMBA_CACHE_DIR=/tmp/numba
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s CMD ["plainfit", "health"]
ENTRYPOINT ["plainfit"]
CMD ["serve", "--host", "0.0.0.0"]
