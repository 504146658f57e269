FROM python:3.12-slim

COPY . /tmp/qrchub
RUN pip install --no-cache-dir -c /tmp/qrchub/requirements.lock /tmp/qrchub \
    && rm -r /tmp/qrchub \
    && useradd --uid 10001 --create-home qrchub \
    && install -d -o qrchub -m 700 /var/lib/qrchub

USER qrchub
# The installed package is read-only to this user, so compiled kernels need another place.
ENV QRCHUB_DATA_DIR=/var/lib/qrchub NUMBA_CACHE_DIR=/var/lib/qrchub/kernels
ENTRYPOINT ["qrchub"]
CMD ["serve", "--host", "0.0.0.0"]
