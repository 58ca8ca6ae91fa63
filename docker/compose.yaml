# docker compose -f docker/compose.yaml up --build -d     (see docs/headless.md)
name: robot-controller

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, so that a week's logs cannot fill the disk

x-program: &program
  <<: *confined
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  tmpfs: [/tmp]

services:
  controller:
    <<: *program
    environment:
      OPENAI_API_KEY: # passed on from your shell
    ports: ["127.0.0.1:8350:8350"]
    volumes:
      - ../config/docker.toml:/etc/robot-controller/settings.toml:ro
      - data:/data
    extra_hosts: ["host.docker.internal:host-gateway"]
    depends_on: [broker]
    # For a webcam, with the number from `getent group video`:
    # devices: [/dev/video0]
    # group_add: ["44"]

  broker:
    <<: *confined
    image: eclipse-mosquitto:2
    user: "1883:1883"
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro

  simulator:
    <<: *program
    profiles: [simulator]
    command: [simulate, --host, 0.0.0.0]
    stdin_open: true
    tty: true
    healthcheck:
      disable: true # the image's check is the controller's

volumes:
  data:
