# Jobdock and its database. Put JOBDOCK_SECRET and POSTGRES_PASSWORD in .env, each from `openssl rand -hex 32`.
# Other settings in .env reach the server too. Needs Docker Compose 2.24 or later.
services:
  jobdock:
    build: .
    restart: unless-stopped
    ports:
      - "127.0.0.1:8080:8080"
    env_file:
      - path: .env
        required: false
    # These outrank .env, whose addresses are meant for the host and would not work in the container.
    environment:
      DATABASE_URL: postgres://jobdock:${POSTGRES_PASSWORD:?set it in .env}@postgres/jobdock
      JOBDOCK_LISTENER_DATABASE_URL: ""
      JOBDOCK_LISTEN: 0.0.0.0:8080
      JOBDOCK_SECRET: ${JOBDOCK_SECRET:?set it in .env}
      JOBDOCK_PUBLIC_URL: ${JOBDOCK_PUBLIC_URL:-http://127.0.0.1:8080}
    stop_grace_period: 15s
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: jobdock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "jobdock"]
      interval: 2s
      retries: 30

volumes:
  postgres:
