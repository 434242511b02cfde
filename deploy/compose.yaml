# A lecture hall: nginx, several page workers and one frame service. See docs/deploying.md.
#
#   GIBBSLAB_PUBLIC_URL=http://lecture.example.edu:8080 docker compose -f deploy/compose.yaml up --build

name: gibbslab

x-hardened: &hardened
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  ulimits:
    nofile: 16384

x-gibbslab: &gibbslab
  <<: *hardened
  build: ..
  env_file:
    - path: limits.env
      required: false

services:
  pages:
    <<: *gibbslab
    command: [serve, --address, 0.0.0.0, --no-browser, "--public-url=${GIBBSLAB_PUBLIC_URL:-}"]
    environment:
      GIBBSLAB_FRAMES_URL: http://frames:5006
    deploy:
      replicas: ${GIBBSLAB_WORKERS:-3}
    cpu_shares: 256  # when the cores are full, frames come first

  frames:
    <<: *gibbslab
    command: [frames, --address, 0.0.0.0, --port, "5006", "--public-url=${GIBBSLAB_PUBLIC_URL:-}"]

  nginx:
    <<: *hardened
    image: nginx:1.30-alpine
    user: nginx
    command: [nginx, -p, /tmp, -e, stderr, -c, /tmp/nginx.conf, -g, "daemon off;"]
    ports: ["${GIBBSLAB_PORT:-8080}:8080"]
    volumes: ["./nginx.conf.template:/etc/nginx/templates/nginx.conf.template:ro"]
    environment:
      NGINX_ENVSUBST_OUTPUT_DIR: /tmp
      NGINX_ENVSUBST_FILTER: ^GIBBSLAB_
      GIBBSLAB_LISTEN: "8080"
      GIBBSLAB_PREFIX: ${GIBBSLAB_PREFIX:-}
      GIBBSLAB_PAGE_SERVERS: "server pages:5006;"
      GIBBSLAB_FRAME_SERVER: frames:5006
    # nginx looks the names up once, so it starts after them and again whenever they are replaced.
    depends_on:
      pages: { condition: service_healthy, restart: true }
      frames: { condition: service_healthy, restart: true }
