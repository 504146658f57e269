FROM python:3.12-slim

# Mounted, not copied, so that the sources stay out of the image.
RUN --mount=type=bind,target=/src \
    pip install --no-cache-dir -c /src/requirements.lock /src \
    && useradd --uid 10001 --create-home qrchub \
    && install -d -o qrchub -m 700 /var/lib/qrchub

USER 10001
# The installed package is read-only to this user, so compiled kernels need another place.
ENV QRCHUB_DATA_DIR=/var/lib/qrchub NUMBA_CACHE_DIR=/var/lib/qrchub/kernels
EXPOSE 8000
ENTRYPOINT ["qrchub"]
CMD ["serve", "--host", "0.0.0.0"]
