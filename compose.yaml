# Jobdock and its database. Put JOBDOCK_SECRET and POSTGRES_PASSWORD in .env, each from `openssl rand -hex 32`.
services:
  jobdock:
    build: .
    restart: unless-stopped
    ports:
      - "127.0.0.1:8080:8080"
    environment:
      DATABASE_URL: postgres://jobdock:${POSTGRES_PASSWORD:?set it in .env}@postgres/jobdock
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
