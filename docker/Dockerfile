# From the repository's root: docker build -f docker/Dockerfile -t robot-controller .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY robot_controller robot_controller
RUN python -m venv --without-pip /opt/robot-controller \
    && python -m pip --python /opt/robot-controller/bin/python install --no-cache-dir \
        -c requirements.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 robot \
    && useradd --uid 10001 --gid robot --no-create-home --home-dir /data robot \
    && install -d -o robot -g robot -m 700 /data
COPY --from=build /opt/robot-controller /opt/robot-controller
COPY config/docker.toml /etc/robot-controller/settings.toml
ENV PATH="/opt/robot-controller/bin:$PATH" \
    PYTHONUNBUFFERED=1 \
    STATE_DIRECTORY=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8350
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python", "-m", "robot_controller.service.health", "/etc/robot-controller/settings.toml"]
ENTRYPOINT ["robot-controller"]
CMD ["run", "--config", "/etc/robot-controller/settings.toml"]
