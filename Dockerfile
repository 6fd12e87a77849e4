FROM python:3.13-slim AS build
RUN python -m venv /opt/lookupsite
COPY requirements/run.txt /source/requirements/
RUN /opt/lookupsite/bin/pip install --no-cache-dir --no-deps -r /source/requirements/run.txt
COPY . /source
RUN /opt/lookupsite/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.13-slim
COPY --from=build /opt/lookupsite /opt/lookupsite
RUN useradd --uid 10001 --create-home lookupsite && install -d -o lookupsite -m 700 /data
# Kernels are compiled for the CPU that they run on, so they are kept with the data.
ENV PATH=/opt/lookupsite/bin:$PATH LOOKUPSITE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
USER 10001
VOLUME /data
EXPOSE 8000
CMD ["lookupsite", "serve", "--host", "0.0.0.0"]
