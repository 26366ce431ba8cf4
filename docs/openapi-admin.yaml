openapi: 3.1.0
info:
  title: Sluice admin API
  version: "1"
  description: >
    Served on SLUICE_ADMIN_LISTEN by every process, for the whole system. Without SLUICE_ADMIN_TOKEN
    no token is needed, and all but health and metrics is served on loopback only.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:8081
security:
  - token: []

paths:
  /healthz:
    get:
      summary: Whether the process is alive
      security: []
      responses:
        "200": {description: It is.}
        "503": {description: Its embedded store cannot be written; the text says why.}
  /readyz:
    get:
      summary: Whether the process can do its work
      security: []
      responses:
        "200": {description: It can.}
        "503": {description: It cannot; the text says why.}
  /metrics:
    get:
      summary: This process's Prometheus metrics
      security: []
      responses:
        "200": {description: The Prometheus text format.}
  /:
    get:
      summary: The dashboard
      responses:
        "200": {description: "The page, which holds no data of its own."}
        "401": {description: "The same page, which then asks for the token. Where no token is set, an error."}

  /admin/v1/status:
    get:
      summary: The whole system now
      responses:
        "200":
          description: The state of the whole system.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/history:
    get:
      summary: Each second of the last ten minutes, as far back as this process has run
      responses:
        "200":
          description: Columns of equal length.
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/usage:
    get:
      summary: Calls, tokens and cost
      parameters: &usage-query
        - name: by
          in: query
          description: Grouping by user also groups by key.
          explode: false
          schema: {type: array, items: {enum: [day, month, team, key, user, model, provider]}, default: [day]}
        - {name: from, in: query, description: "The first day or month; by default six days before the last, or the 1st for a report by month.", schema: {type: string}}
        - {name: to, in: query, description: "The last day or month; by default today, in the budget's time zone.", schema: {type: string}}
        - {name: key, in: query, description: Only this key's usage., schema: {type: string}}
        - {name: team, in: query, description: Only this team's usage., schema: {type: string}}
      responses:
        "200":
          description: The report.
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/usage.csv:
    get:
      summary: The same report as CSV
      parameters: *usage-query
      responses:
        "200":
          description: What `sluice usage --csv` prints.
          content: {text/csv: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/spend:
    get:
      summary: What each team and key has spent today and this month, as its budgets count it
      responses:
        "200":
          description: Those that have spent nothing are left out.
          content:
            application/json:
              schema:
                properties:
                  day: {type: string, format: date}
                  timezone: {type: string}
                  teams: {$ref: "#/components/schemas/SpentByName"}
                  keys: {$ref: "#/components/schemas/SpentByName"}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/requests:
    get:
      summary: Requests that have ended, newest first
      parameters:
        - {name: id, in: query, description: "Sluice's id, or a provider's.", schema: {type: string}}
        - {name: key, in: query, description: A key's name., schema: {type: string}}
        - {name: user, in: query, schema: {type: string}}
        - {name: model, in: query, description: "The model that was asked for, or the one that answered.", schema: {type: string}}
        - {name: status, in: query, description: "succeeded, failed, cancelled, expired, refused, an HTTP status or an error code.", schema: {type: string}}
        - {name: since, in: query, description: "The earliest ending: how long ago, such as 10m, a date, a time or Unix seconds. One with no zone is in the budget's.", schema: {type: string}}
        - {name: until, in: query, description: "The latest ending, written as since is. A date includes its whole day.", schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: after, in: query, description: The next of the page before., schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                properties:
                  data: {type: array, items: {$ref: "#/components/schemas/Request"}}
                  next: {type: string, description: Empty after the last page.}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/requests/{id}:
    get:
      summary: One request, which may still be queued or running
      parameters:
        - {name: id, in: path, required: true, description: "A job's id, a refusal's, or a provider's id for any attempt.", schema: {type: string}}
      responses:
        "200":
          description: The newest request with that id.
          content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
        "404": {description: "not_found: neither the log nor the job store has it."}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/spend/adjust:
    post:
      summary: Book a signed correction to spend
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Adjustment"}}}
      responses:
        "200":
          description: It is booked, by this request or an earlier one with the same id.
          content: {application/json: {schema: {$ref: "#/components/schemas/BookedAdjustment"}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/pause:
    post:
      summary: Hold back the jobs of a model, a key or a user, or take a provider out of use
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{$ref: "#/components/schemas/Target"}]
              properties:
                cancel: {type: boolean, description: "Also cancel the jobs that it has queued, and answer once that is stored."}
                block: {type: boolean, description: "Also cancel them, and refuse its new calls with 403 blocked. Not for a provider."}
      responses:
        "200":
          description: It is paused, whether or not it was before.
          content:
            application/json:
              schema:
                allOf: [{$ref: "#/components/schemas/Target"}]
                properties:
                  cancelled: {type: integer}
                  blocked: {type: boolean, description: "By this request or an earlier one."}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/resume:
    post:
      summary: End a pause or a block
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}
      responses:
        "200":
          description: It is resumed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Target"}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/backup:
    get:
      summary: A copy of the store, with its prompts and answers
      responses:
        "200":
          description: The file that `sluice backup` saves. If it fails on the way, the connection breaks.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/restore:
    post:
      summary: Fill the store from a backup
      parameters:
        - {name: replace, in: query, description: Delete what the store has. Without it the store must be empty., schema: {type: boolean}}
      requestBody:
        required: true
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: It is restored, and every process is starting again on it.
          content:
            application/json:
              schema:
                properties:
                  taken: {type: string, format: date-time}
                  jobs: {type: integer}
                  bytes: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/keys:
    get:
      summary: The policy's keys and the created ones, without secrets
      responses:
        "200":
          description: The keys, by name.
          content:
            application/json:
              schema:
                properties:
                  keys: {type: array, items: {$ref: "#/components/schemas/ListedKey"}}
                  tiers: {type: array, items: {type: string}, description: Those that a key may have.}
                  keyless: {type: boolean, description: "The API needs no key, until the first is created."}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a key
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Key"}}}
      responses:
        "201":
          description: The only answer that carries this secret.
          content:
            application/json:
              schema:
                properties:
                  name: {type: string}
                  key: {type: string}
                  first: {type: boolean, description: The API needed no key until now.}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/keys/{name}:
    patch:
      summary: Change some settings of a created key
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Any settings of a Key but its name. Null clears one, and those left out stay. A budget of 0 is refused.
              examples: [{monthly_budget: 200, expires: null}]
      responses:
        "200":
          description: The key as it now is.
          content: {application/json: {schema: {$ref: "#/components/schemas/ListedKey"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Revoke a created key, and cancel its queued jobs
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: It is revoked.
          content:
            application/json:
              schema:
                properties:
                  name: {type: string}
                  queued: {type: [integer, "null"], description: The jobs that it had queued. Null if no dispatcher answered.}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/keys/{name}/rotate:
    post:
      summary: Give a created key a new secret
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              properties:
                overlap: {type: string, description: "How long the old secret goes on working, such as 24h. Without one it stops at once."}
      responses:
        "200":
          description: The only answer that carries this secret.
          content:
            application/json:
              schema:
                properties:
                  name: {type: string}
                  key: {type: string}
                  overlap_ends_at: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/teams:
    get:
      summary: The policy's teams and the created ones
      responses:
        "200":
          description: The teams, by name.
          content:
            application/json:
              schema:
                properties:
                  teams: {type: array, items: {$ref: "#/components/schemas/ListedTeam"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a team
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Team"}}}
      responses:
        "201":
          description: The team.
          content: {application/json: {schema: {$ref: "#/components/schemas/ListedTeam"}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/teams/{name}:
    patch:
      summary: Change the budgets of a created team
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              description: Null clears a budget, and one that is left out stays. A budget of 0 is refused.
              properties:
                daily_budget: {type: [number, "null"]}
                monthly_budget: {type: [number, "null"]}
      responses:
        "200":
          description: The team as it now is.
          content: {application/json: {schema: {$ref: "#/components/schemas/ListedTeam"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Remove a created team that has no keys
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: It is removed.
          content: {application/json: {schema: {properties: {name: {type: string}}}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/v1/losses:
    delete:
      summary: End the notices of data that the store has lost
      responses:
        "200":
          description: The notices that were ended.
          content:
            application/json:
              schema:
                properties:
                  losses:
                    type: array
                    items:
                      properties:
                        what: {enum: [jobs, results, bodies, events, batches, files, spend, usage, ids, keys]}
                        text: {type: string}
                        found: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Error:
      description: >
        400 invalid_request, 401 invalid_api_key, 403 cross_site_request,
        413 request_too_large (over 64 KiB) or 503 store_unavailable.
      content:
        application/json:
          schema:
            properties:
              error:
                properties:
                  code: {type: string}
                  message: {type: string, description: The cause and the way out.}
  schemas:
    Request:
      description: What became of one request, or of several refusals that were merged. A field that is unknown, or differs among those, is left out.
      required: [id, status, count, created_at, seconds, wait_seconds, waited_for, usage, cost_usd, attempts]
      properties:
        id: {type: string}
        status: {enum: [queued, running, succeeded, failed, cancelled, expired, refused]}
        http_status: {type: integer, description: That of its answer.}
        code: {type: string, description: "That of Sluice's own error, if it ended in one."}
        cause: {type: string, description: Why it did not succeed.}
        count: {type: integer, description: How many requests it stands for.}
        key: {type: string}
        user: {type: string}
        tier: {type: string}
        endpoint: {type: string}
        model: {type: string, description: As asked for.}
        async: {type: boolean}
        stream: {type: boolean}
        background: {type: boolean}
        trace_id: {type: string}
        created_at: {type: string, format: date-time}
        ended_at: {type: string, format: date-time}
        seconds: {type: number, description: "From its start to its end, or to now."}
        wait_seconds: {type: number, description: All its time in the queue.}
        waited_for: {$ref: "#/components/schemas/WaitCauses"}
        usage: {$ref: "#/components/schemas/Tokens"}
        cost_usd: {type: number}
        attempts:
          type: array
          maxItems: 100
          items:
            properties:
              model: {type: string}
              provider: {type: string}
              status: {type: integer, description: "The provider's HTTP status, or 0 if it gave none."}
              verdict: {enum: [running, answered, refused, throttled, faulted, unusable, unfit, broke, stopped, interrupted, lost]}
              provider_request_id: {type: string}
              error: {type: string, description: What went wrong. It never has the provider's own message.}
              started_at: {type: string, format: date-time}
              seconds: {type: number}
              first_token_seconds: {type: number}
              wait_seconds: {type: number, description: The wait just before it.}
              waited_for: {$ref: "#/components/schemas/WaitCauses"}
              usage: {$ref: "#/components/schemas/Tokens"}
              cost_usd: {type: number}
        attempts_omitted: {type: integer, description: How many are left out after the first.}
        last_wait:
          description: A wait that no attempt has followed.
          properties:
            seconds: {type: number}
            waited_for: {$ref: "#/components/schemas/WaitCauses"}
    WaitCauses:
      type: array
      items: {enum: [rpm, tpm, concurrency, throttled, backoff, model_down, pause, budget, workers, dispatcher, spare_capacity, policy]}
    Tokens:
      properties:
        input_tokens: {type: integer}
        cached_tokens: {type: integer, description: A part of the input.}
        cache_write_tokens: {type: integer, description: Another part of it.}
        output_tokens: {type: integer}
        reasoning_tokens: {type: integer, description: A part of the output.}
        estimated: {type: boolean}
    Target:
      description: A model, or a key, or a user with its key (which a keyless API leaves out), or a provider with or without a model.
      properties:
        model: {type: string}
        provider: {type: string}
        key: {type: string}
        user: {type: string}
    Key:
      description: The settings of a key in the policy file.
      required: [name]
      properties:
        name: {type: string}
        tier: {type: string, default: standard}
        names_users: {type: boolean}
        burst: {type: integer}
        rate: {type: number}
        max_queued: {type: integer}
        daily_budget: {type: number, description: US dollars.}
        monthly_budget: {type: number, description: US dollars.}
        team: {type: string}
        models: {type: array, items: {type: string}}
        expires:
          type: string
          description: >
            An RFC 3339 time. A request may also give a date, which means 23:59:59 in the budget's time zone,
            a time from now such as 30d, or never.
        webhook:
          type: object
          description: Where the key hears that its batches and async jobs have ended. An update may give either field alone.
          properties:
            url: {type: string, description: "It is shown without its login or query, and is empty for a key of the policy file in a process with no dispatcher."}
            secret: {type: string, writeOnly: true, description: "whsec_ and the base64 of 24 bytes or more."}
    ListedKey:
      allOf: [{$ref: "#/components/schemas/Key"}]
      properties:
        source: {enum: [policy, created]}
        created_at: {type: string, format: date-time}
        paused: {type: boolean}
        blocked: {type: boolean, description: The pause also refuses new calls.}
        expired: {type: boolean}
        overlap_ends_at: {type: string, format: date-time, description: Present while the secret before the last rotation works.}
        shadowed: {type: boolean, description: "It does not work, because the policy file has a key of this name."}
    Team:
      required: [name]
      properties:
        name: {type: string}
        daily_budget: {type: number, description: "US dollars, for all its keys together."}
        monthly_budget: {type: number}
    ListedTeam:
      allOf: [{$ref: "#/components/schemas/Team"}]
      properties:
        source: {enum: [policy, created]}
        keys: {type: array, items: {type: string}}
        shadowed: {type: boolean, description: "It has no effect, because the policy file has a team of this name."}
    SpentByName:
      additionalProperties:
        properties:
          today_usd: {type: number}
          month_usd: {type: number}
          today_estimated: {type: boolean, description: A part was charged by estimate.}
          month_estimated: {type: boolean}
    Usage:
      properties:
        from: {type: string, format: date}
        to: {type: string, format: date}
        timezone: {type: string}
        by: {type: array, items: {type: string}}
        total: {$ref: "#/components/schemas/Amounts"}
        adjustments: {type: array, items: {$ref: "#/components/schemas/BookedAdjustment"}, description: Those that the amounts include.}
        rows:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/Amounts"}]
            properties:
              month: {type: string, example: 2026-01}
              day: {type: string, format: date}
              team: {type: string}
              provider: {type: string}
              key: {type: string}
              user: {type: string}
              model: {type: string}
              others: {type: boolean, description: The key's users beyond the number that a day keeps by name.}
    Adjustment:
      required: [amount_usd, reason]
      properties:
        amount_usd: {type: number, description: Added to what was spent. Negative takes off.}
        reason: {type: string, maxLength: 500}
        key: {type: string, description: Left out for the system alone.}
        user: {type: string}
        month_only: {type: boolean, description: Leave today's budgets alone.}
        id: {type: string, maxLength: 200, description: "A repeat within 30 days is booked once. By default the Idempotency-Key header, or a new id."}
    BookedAdjustment:
      allOf: [{$ref: "#/components/schemas/Adjustment"}]
      properties:
        team: {type: string}
        booked_at: {type: string, format: date-time}
        repeated: {type: boolean, description: An earlier request booked it.}
    Amounts:
      properties:
        calls: {type: integer}
        input_tokens: {type: integer}
        cached_tokens: {type: integer, description: A part of the input.}
        cache_write_tokens: {type: integer, description: Another part of the input.}
        output_tokens: {type: integer}
        reasoning_tokens: {type: integer, description: A part of the output.}
        cost_usd: {type: number}
        adjusted_usd: {type: number, description: The part of the cost that operators booked.}
        estimated: {type: boolean, description: A provider did not report all of it.}
    Status:
      properties:
        traffic: {$ref: "#/components/schemas/Finding", description: Who is flooding.}
        health: {$ref: "#/components/schemas/Finding", description: What is down.}
        money: {$ref: "#/components/schemas/Finding", description: What it costs.}
        notices: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        rates:
          description: Calls a second, over the last five seconds.
          properties:
            offered: {type: number}
            refused: {type: number}
            sent: {type: number}
            limit: {type: [number, "null"]}
        queue:
          type: [object, "null"]
          description: Null while no dispatcher is heard.
          properties:
            queued: {type: integer}
            running: {type: integer}
            slots: {type: integer}
            oldest_wait_seconds: {type: number}
            expected_wait_seconds: {type: [number, "null"], description: "Of the jobs in line. Null if the queue is stuck."}
            in_line: {type: integer, description: "Jobs that wait only for their turn. This and the next three add up to queued."}
            stalled: {type: integer, description: "Jobs that wait for a model, a budget, a worker or a retry."}
            paused: {type: integer}
            background: {type: integer}
        spend:
          type: [object, "null"]
          description: Null while no dispatcher is heard.
          properties:
            day: {type: string, format: date}
            timezone: {type: string}
            resets_in_seconds: {type: number}
            hours_usd: {type: array, items: {type: number}, description: From midnight to the present hour.}
            usd_per_hour: {type: number, description: The pace of the last minute.}
            system: {$ref: "#/components/schemas/Account"}
            keys: {type: array, items: {$ref: "#/components/schemas/Account"}}
            users: {type: array, items: {$ref: "#/components/schemas/Account"}}
            teams: {type: array, items: {$ref: "#/components/schemas/Account"}}
            month:
              properties:
                name: {type: string, example: 2026-01}
                resets_in_seconds: {type: number}
                system: {$ref: "#/components/schemas/Account"}
                teams: {type: array, items: {$ref: "#/components/schemas/Account"}}
                keys: {type: array, items: {$ref: "#/components/schemas/Account"}, description: Those with a monthly budget.}
        models: {type: array, items: {$ref: "#/components/schemas/Model"}}
        parked:
          description: Groups of queued jobs that cannot leave until something changes, the largest first. Absent if there are none.
          type: array
          maxItems: 20
          items:
            type: object
            properties:
              cause: {enum: [model_missing, key_missing, token_limit_too_low, cost_unbounded, budget_too_low, budget_spent]}
              name: {type: string, description: "The model, key or budget."}
              jobs: {type: integer}
        batches:
          description: The unfinished batches of the Batch API, the earliest deadline first. Absent if there are none.
          type: array
          maxItems: 100
          items:
            properties:
              id: {type: string}
              key: {type: string}
              status: {type: string, description: As in the batch itself.}
              total: {type: integer, description: 0 until its file has been checked.}
              completed: {type: integer}
              failed: {type: integer}
              cost_usd: {type: number}
              stalled: {type: string, description: Why its lines cannot enter the queue.}
              finish_in_seconds: {type: [number, "null"]}
              deadline_in_seconds: {type: [number, "null"], description: Negative once it has passed.}
              at_risk: {type: boolean, description: It is expected to be late.}
              held_to:
                description: The bucket that sets its speed, if one does. With no tier it is the whole key's.
                properties: {per_second: {type: number}, tier: {type: string}}
        backlogs:
          description: Each other batch, and each user's background jobs that name no batch, the largest first. Absent if there are none.
          type: array
          maxItems: 100
          items:
            properties:
              key: {type: string}
              user: {type: string}
              batch: {type: string}
              left: {type: integer, description: "Jobs that are queued, running or still to be sent."}
              finish_in_seconds: {type: [number, "null"]}
              deadline_in_seconds: {type: [number, "null"], description: Negative once it has passed.}
              at_risk: {type: boolean, description: It is expected to be late.}
              held_to:
                description: The bucket that sets its speed, if one does. With no tier it is the whole key's.
                properties: {per_second: {type: number}, tier: {type: string}}
        keys: {type: array, items: {$ref: "#/components/schemas/Caller"}, description: "The heaviest: up to 20 that are paused, and 20 that are not."}
        users: {type: array, items: {$ref: "#/components/schemas/Caller"}, description: As for keys.}
        blocks: {type: array, items: {$ref: "#/components/schemas/Target"}, description: Those of the pauses that also refuse new calls.}
        pauses: {type: array, items: {$ref: "#/components/schemas/Target"}}
        processes: {type: array, items: {$ref: "#/components/schemas/Process"}}
    Finding:
      description: A conclusion for people to read. Its wording may change.
      properties:
        level: {enum: [ok, unknown, warning, critical]}
        title: {type: string}
        detail: {type: string}
        suspect: {$ref: "#/components/schemas/Target", description: Whom to pause.}
        still_sending: {$ref: "#/components/schemas/Target", description: "Whom to block, since a pause has not stopped it."}
    Account:
      properties:
        key: {type: string}
        user: {type: string}
        team: {type: string}
        spent_usd: {type: number}
        held_usd: {type: number}
        budget_usd: {type: number, description: Left out for users and where there is none.}
        estimated: {type: boolean, description: What is spent includes a charge by estimate.}
        refusing: {type: boolean, description: Its budget cannot pay for the calls that come.}
    Model:
      description: >
        Success and latency cover the last 256 calls of the last five minutes.
        A pool has the provider of its first member, the state of its best, and the figures of all together.
      properties:
        name: {type: string}
        provider: {type: string}
        breaker: {enum: [closed, half_open, open]}
        open_only_for:
          description: The users and keys that the breaker holds back. Absent if it holds back everyone, or nobody.
          type: array
          items: {type: object, properties: {key: {type: string}, user: {type: string}}}
        open_for_seconds: {type: number}
        throttled_for_seconds: {type: number}
        paused: {type: boolean}
        rpm: {type: number, description: The pace in force; 0 is no limit.}
        queued: {type: integer}
        running: {type: integer}
        success_rate: {type: [number, "null"]}
        mean_latency_seconds: {type: [number, "null"]}
        p95_latency_seconds: {type: [number, "null"]}
        last_error: {type: string}
        silent_for_seconds: {type: number, description: "How long calls have waited for any word from the provider; 0 unless that is too long."}
        unanswered: {type: integer, description: Those calls.}
        paused_by: {$ref: "#/components/schemas/Target", description: "The pause that holds it, which may be a wider one."}
        blocked: {type: boolean}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}, description: Only for a pool.}
    Member:
      description: One member of a pool. The fields that a model has too mean the same.
      properties:
        name: {type: string}
        rank: {type: integer}
        provider: {type: string}
        breaker: {enum: [closed, half_open, open]}
        open_only_for: {type: array, items: {type: object, properties: {key: {type: string}, user: {type: string}}}}
        open_for_seconds: {type: number}
        throttled_for_seconds: {type: number}
        paused: {type: boolean}
        rpm: {type: number}
        running: {type: integer}
        success_rate: {type: [number, "null"]}
        mean_latency_seconds: {type: [number, "null"]}
        p95_latency_seconds: {type: [number, "null"]}
        last_error: {type: string}
        silent_for_seconds: {type: number}
        unanswered: {type: integer}
        paused_by: {$ref: "#/components/schemas/Target"}
        blocked: {type: boolean}
        load: {type: [number, "null"], description: The share of its scarcest limit in use; null if it has no limit.}
        cached_share: {type: [number, "null"], description: The share of its input tokens that was read from its cache.}
        spills: {type: integer, description: Calls that went elsewhere although it had their conversation.}
    Caller:
      properties:
        key: {type: string}
        user: {type: string}
        offered: {type: number, description: "Calls a second, admitted or not."}
        last_minute: {type: integer}
        jobs: {type: integer, description: Queued or running.}
        paused: {type: boolean}
        paused_by: {$ref: "#/components/schemas/Target", description: "The pause that holds it, which for a user may be its key's."}
        blocked: {type: boolean}
    Process:
      properties:
        id: {type: string}
        host: {type: string}
        pid: {type: integer}
        version: {type: string}
        roles: {type: array, items: {type: string}}
        state: {enum: [up, draining, silent]}
        uptime_seconds: {type: number}
        dispatching: {type: boolean}
        policy: {type: string, description: A digest.}
        policy_differs: {type: boolean}
        policy_error: {type: string}
    History:
      description: Null is unknown, no limit, or a stuck queue.
      properties:
        time: {type: array, items: {type: integer}, description: Unix seconds.}
        offered: {type: array, items: {type: number}}
        refused: {type: array, items: {type: number}}
        sent: {type: array, items: {type: [number, "null"]}}
        limit: {type: array, items: {type: [number, "null"]}}
        queued: {type: array, items: {type: [integer, "null"]}}
        waiting: {type: array, items: {type: [integer, "null"]}, description: "Queued, without paused jobs and background work."}
        expected_wait_seconds: {type: array, items: {type: [number, "null"]}}
