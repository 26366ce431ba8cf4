openapi: 3.1.0
info:
  title: Sluice API
  version: "1"
  description: >
    Served on SLUICE_LISTEN. The bodies of calls and answers are the provider's, so only the fields that
    Sluice reads are described. Where the policy has no keys, none is needed. api.md is the manual.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: http://127.0.0.1:8080
security:
  - bearer: []
  - apiKey: []
  - {}

paths:
  /v1/chat/completions:
    post:
      operationId: chat
      summary: OpenAI's chat completions, plain or streamed
      parameters: &callHeaders
        - $ref: "#/components/parameters/UserId"
        - $ref: "#/components/parameters/UserTier"
        - $ref: "#/components/parameters/MaxWait"
        - $ref: "#/components/parameters/Prefer"
        - $ref: "#/components/parameters/Priority"
        - $ref: "#/components/parameters/Deadline"
        - $ref: "#/components/parameters/Batch"
        - $ref: "#/components/parameters/Remaining"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Traceparent"
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/chat:
    post:
      operationId: chatShort
      summary: The same as /v1/chat/completions
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/responses:
    post:
      operationId: responses
      summary: OpenAI's responses, plain or streamed
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/responses/compact:
    post:
      operationId: compactResponse
      summary: OpenAI's compaction of a conversation, at the account that holds it
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/responses/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - $ref: "#/components/parameters/UserId"
      - $ref: "#/components/parameters/User"
    get:
      operationId: getResponse
      summary: A stored response, from the account that holds it
      parameters:
        - {name: "include[]", in: query, schema: {type: array, items: {type: string}}, description: Passed on to the provider.}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteResponse
      summary: Delete a stored response, at the account that holds it
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        default: {$ref: "#/components/responses/Error"}
  /v1/embeddings:
    post:
      operationId: embeddings
      summary: OpenAI's embeddings
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/completions:
    post:
      operationId: completions
      summary: OpenAI's text completions, plain or streamed
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/rerank:
    post:
      operationId: rerank
      summary: Documents ranked by their relevance to a query
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/moderations:
    post:
      operationId: moderations
      summary: OpenAI's moderations
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
  /v1/messages:
    post:
      operationId: messages
      summary: Anthropic's messages, plain or streamed
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/AnthropicError"}
  /v1/messages/count_tokens:
    post:
      operationId: countTokens
      summary: Anthropic's count of tokens, or Sluice's estimate where the provider has none
      parameters: *callHeaders
      requestBody: {$ref: "#/components/requestBodies/Call"}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/AnthropicError"}

  /v1/models:
    get:
      operationId: listModels
      summary: The models that the key may use
      responses:
        "200":
          description: The models, by name.
          content: {application/json: {schema: {$ref: "#/components/schemas/ModelList"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/models/{id}:
    get:
      operationId: getModel
      summary: One model
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, description: It may contain slashes.}
      responses:
        "200":
          description: The model.
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/jobs:
    parameters:
      - $ref: "#/components/parameters/UserId"
      - $ref: "#/components/parameters/User"
    get:
      operationId: listJobs
      summary: The caller's async jobs, in the order they finished or, with status=queued, were accepted
      parameters:
        - {name: after, in: query, schema: {type: string}, description: The next of an earlier page.}
        - {name: limit, in: query, schema: {type: integer, default: 100, maximum: 1000}}
        - {name: users, in: query, schema: {enum: [all]}, description: "The jobs of all the key's users, and not of one."}
        - {name: status, in: query, schema: {enum: [finished, queued], default: finished}, description: Queued takes in running jobs too.}
        - {name: wait, in: query, schema: {type: string}, example: 30s, description: "How long to wait for a job to finish, if none has; at most 5m."}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/JobPage"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - $ref: "#/components/parameters/UserId"
      - $ref: "#/components/parameters/User"
    get:
      operationId: getJob
      summary: One of the caller's jobs
      parameters:
        - {name: wait, in: query, schema: {type: string}, example: 30s, description: How long to wait for its end; at most 5m.}
      responses:
        "200":
          description: The job as it stands.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: cancelJob
      summary: Cancel a queued or running job
      responses:
        "200":
          description: The job. One that had ended keeps its result.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/result:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
      - $ref: "#/components/parameters/UserId"
      - $ref: "#/components/parameters/User"
    delete:
      operationId: deleteResult
      summary: Delete a finished job, to free the room that its result takes up
      responses:
        "200":
          description: It is deleted.
          content:
            application/json:
              schema: {type: object, properties: {id: {type: string}, object: {const: job}, deleted: {const: true}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/files:
    post:
      operationId: uploadFile
      summary: Upload a batch's input
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [file, purpose]
              properties:
                file: {type: string, contentMediaType: application/octet-stream, description: Up to 200 MB.}
                purpose: {const: batch}
                expires_after: {$ref: "#/components/schemas/Expiry"}
            encoding: {expires_after: {style: deepObject, explode: true}}
      responses:
        "200":
          description: It is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listFiles
      summary: The key's files
      parameters:
        - {name: after, in: query, schema: {type: string}, description: "The last id of the page before, even if that file is gone."}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 10000}}
        - {name: order, in: query, schema: {enum: [asc, desc], default: desc}}
        - {name: purpose, in: query, schema: {enum: [batch, batch_output]}}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/FileList"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/files/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getFile
      summary: One of the key's files
      responses:
        "200":
          description: The file.
          content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteFile
      summary: Delete a file. A batch that is reading it goes on.
      responses:
        "200":
          description: It is deleted.
          content:
            application/json:
              schema: {type: object, properties: {id: {type: string}, object: {const: file}, deleted: {const: true}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/files/{id}/content:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getFileContent
      summary: A file's bytes
      responses:
        "200":
          description: The content.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
  /v1/batches:
    post:
      operationId: createBatch
      summary: Run a file's lines as background work. No provider's batch discount applies.
      parameters:
        - $ref: "#/components/parameters/UserId"
        - $ref: "#/components/parameters/UserTier"
        - {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 1024}, description: A repeat returns the first batch.}
        - {name: Sluice-Deadline, in: header, schema: {type: string}, example: 8h, description: "When it should be finished, if that is before it expires."}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [input_file_id, endpoint, completion_window]
              properties:
                input_file_id: {type: string}
                endpoint: {enum: [/v1/chat/completions, /v1/responses, /v1/messages, /v1/embeddings, /v1/completions, /v1/rerank, /v1/moderations]}
                completion_window: {type: string, examples: [24h], description: "From 1s to 30d. The batch expires after that, or after queue.max_wait_async."}
                metadata: {type: [object, "null"], maxProperties: 16, additionalProperties: {type: string, maxLength: 512}}
                output_expires_after: {$ref: "#/components/schemas/Expiry"}
      responses:
        "200":
          description: It is stored. A bad file fails it afterwards.
          content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listBatches
      summary: The key's batches, the newest first
      parameters:
        - {name: after, in: query, schema: {type: string}, description: The last id of the page before.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
      responses:
        "200":
          description: A page.
          content: {application/json: {schema: {$ref: "#/components/schemas/BatchList"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/batches/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getBatch
      summary: One of the key's batches
      responses:
        "200":
          description: The batch.
          content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/batches/{id}/cancel:
    parameters:
      - {name: id, in: path, required: true, schema: {type: string}}
    post:
      operationId: cancelBatch
      summary: Send no more lines, and keep what is finished
      responses:
        "200":
          description: It is cancelling or cancelled. One that has ended otherwise gives 400.
          content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/quota:
    parameters:
      - $ref: "#/components/parameters/UserId"
      - $ref: "#/components/parameters/User"
      - $ref: "#/components/parameters/UserTier"
    get:
      operationId: getQuota
      summary: What is left of the caller's buckets and budgets
      responses:
        "200":
          description: The quota. Asking does not count against the rate limit.
          content: {application/json: {schema: {$ref: "#/components/schemas/Quota"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/usage:
    parameters:
      - $ref: "#/components/parameters/UserId"
      - $ref: "#/components/parameters/User"
    get:
      operationId: getUsage
      summary: The caller's own calls, tokens and cost
      parameters:
        - {name: by, in: query, explode: false, schema: {type: array, items: {enum: [day, month, team, key, user, model, provider]}, default: [day]}}
        - {name: from, in: query, schema: {type: string}, example: "2026-01-01", description: "The first day or month; by default six days before the last, or the 1st for a report by month."}
        - {name: to, in: query, schema: {type: string}, example: "2026-01", description: "The last day or month; by default today."}
      responses:
        "200":
          description: The report. A key that asks too often gets 429.
          content: {application/json: {schema: {$ref: "#/components/schemas/UsageReport"}}}
        default: {$ref: "#/components/responses/Error"}

webhooks:
  ended:
    post:
      summary: A batch or an async job has ended. It is posted to the key's webhook, signed as Standard Webhooks.
      parameters:
        - {name: webhook-id, in: header, required: true, schema: {type: string}, description: "The event's id, the same at each attempt."}
        - {name: webhook-timestamp, in: header, required: true, schema: {type: integer}, description: The attempt's time in Unix seconds.}
        - {name: webhook-signature, in: header, required: true, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [id, object, type, created_at, data]
              properties:
                id: {type: string}
                object: {const: event}
                type: {enum: [job.succeeded, job.failed, job.cancelled, job.expired, batch.completed, batch.failed, batch.cancelled, batch.expired]}
                created_at: {type: integer, description: Unix seconds.}
                data:
                  type: object
                  required: [id]
                  properties:
                    id: {type: string, description: The job or the batch.}
                    user: {type: string, description: The job's user.}
      responses:
        2XX: {description: "The event is taken. After any other answer it is sent again, for a day."}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    apiKey: {type: apiKey, in: header, name: x-api-key}

  parameters:
    UserId: {name: X-User-Id, in: header, schema: {type: string}, description: "Believed from a names_users key, or where there are no keys."}
    User: {name: user, in: query, schema: {type: string}, description: In place of X-User-Id.}
    UserTier: {name: X-User-Tier, in: header, schema: {type: string}, description: Believed where X-User-Id is. An unknown tier has free's bucket with the budgets and cap of the key's tier.}
    MaxWait: {name: Sluice-Max-Wait, in: header, schema: {type: string}, example: 30s, description: The longest that the job may queue.}
    Prefer: {name: Prefer, in: header, schema: {type: string}, example: respond-async, description: Answer 202 once the job is stored.}
    Priority: {name: Sluice-Priority, in: header, schema: {enum: [normal, background]}, description: A background job takes only spare capacity.}
    Deadline: {name: Sluice-Deadline, in: header, schema: {type: string}, example: 8h, description: "When a background job should be finished: a duration, or an RFC 3339 time."}
    Batch: {name: Sluice-Batch, in: header, schema: {type: string, maxLength: 128}, description: The larger piece of work that a background or async job is a part of.}
    Remaining: {name: Sluice-Remaining, in: header, schema: {type: integer, minimum: 0, maximum: 1000000000}, description: How many jobs of that work are still to be sent.}
    IdempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 1024}, description: A repeat joins the first job.}
    Traceparent: {name: traceparent, in: header, schema: {type: string}, description: Sent to the provider and logged with the job.}

  requestBodies:
    Call:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: true
            properties:
              model: {type: string, maxLength: 256, description: Required unless the policy has a default_model.}
              stream: {type: boolean}
              user: {type: string, description: In place of X-User-Id.}

  responses:
    Answer:
      description: The provider's answer. A stream that fails after its 200 ends in an error event.
      headers:
        Sluice-Job-Id: {schema: {type: string}}
        X-Request-Id: {schema: {type: string}, description: "The provider's id for the call, or else Sluice's. Every answer and error has one."}
        Request-Id: {schema: {type: string}, description: The same.}
        Sluice-Model: {schema: {type: string}, description: The model that answered.}
        Sluice-Provider: {schema: {type: string}, description: The provider that answered.}
        Sluice-Left-Out: {schema: {type: string}, description: The hints and tools of the request that a translation did not carry.}
        Sluice-Cost-Usd: {schema: {type: number}, description: What the job cost. Not on a stream.}
        Sluice-Attempts: {schema: {type: integer}}
        Sluice-Queue-Ms: {schema: {type: integer}}
        RateLimit: {schema: {type: string}, example: '"user";r=9;t=1'}
        RateLimit-Policy: {schema: {type: string}, example: '"user";q=10;w=10'}
        Idempotent-Replayed: {schema: {type: boolean}}
      content:
        application/json: {schema: {type: object}}
        text/event-stream: {schema: {type: string}}
    Accepted:
      description: The async job is stored.
      headers:
        Location: {schema: {type: string}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
    Error:
      description: One of Sluice's errors, or a provider's refusal as it came.
      headers: &errorHeaders
        Retry-After: {schema: {type: integer}}
        X-Should-Retry: {schema: {type: boolean}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    AnthropicError:
      description: One of Sluice's errors in Anthropic's form, or a provider's refusal as it came.
      headers: *errorHeaders
      content:
        application/json:
          schema:
            type: object
            properties:
              type: {const: error}
              error: {type: object, properties: {type: {type: string}, message: {type: string}, code: {$ref: "#/components/schemas/Code"}}}

  schemas:
    Error:
      type: object
      properties:
        error:
          type: object
          properties:
            message: {type: string, description: The cause and the way out.}
            type: {type: string}
            code: {$ref: "#/components/schemas/Code"}
    Code:
      type: string
      enum:
        - invalid_request # 400
        - previous_response_not_found # 400
        - invalid_encrypted_content # 400
        - invalid_api_key # 401
        - budget_exceeded # 402
        - model_not_allowed # 403
        - blocked # 403
        - cross_site_request # 403
        - model_not_found # 404
        - job_not_found # 404
        - not_found # 404
        - thread_not_found # 404
        - route_not_found # 404
        - method_not_allowed # 405
        - request_timeout # 408
        - job_not_finished # 409
        - job_cancelled # 410
        - request_too_large # 413
        - idempotency_conflict # 422
        - rate_limit_exceeded # 429
        - provider_unavailable # 502
        - worker_lost # 502
        - queue_full # 503
        - queue_timeout # 503
        - store_unavailable # 503
    Model:
      type: object
      properties:
        id: {type: string}
        object: {const: model}
        created: {type: integer}
        owned_by: {type: string, description: The provider's name in the policy.}
        type: {const: model}
        display_name: {type: string}
        created_at: {type: string, format: date-time}
        max_model_len: &listed {type: integer, description: Present if the provider lists it.}
        context_length: *listed
        context_window: *listed
        max_input_tokens: *listed
        max_tokens: *listed
        capabilities: {description: As the provider lists them.}
        meta: {description: "As llama.cpp lists it, with n_ctx."}
    ModelList:
      type: object
      properties:
        object: {const: list}
        data: {type: array, items: {$ref: "#/components/schemas/Model"}}
        has_more: {const: false}
        first_id: {type: [string, "null"]}
        last_id: {type: [string, "null"]}
    Job:
      type: object
      required: [id, object, status, model, created_at]
      properties:
        id: {type: string}
        object: {const: job}
        status: {enum: [queued, running, succeeded, failed, cancelled, expired]}
        model: {type: string}
        created_at: {type: integer, description: Unix seconds.}
        user: {type: string}
        waiting_for: {enum: [pace, throttled, backoff, model_down, pause, budget, policy, workers, dispatcher], description: While queued.}
        position: {type: integer, description: While queued; 1 is next.}
        eta_seconds: {type: number, description: While queued.}
        priority: {const: background, description: Left out for an ordinary or a finished job.}
        deadline: {type: integer, description: Unix seconds.}
        expected_finish: {type: integer, description: "Unix seconds, for a background job that has not ended."}
        deadline_at_risk: {type: boolean, description: It is expected to end after its deadline.}
        cost_usd: {type: number, description: Once it has ended.}
        left_out: {type: array, items: {type: string}, description: The hints and tools of the request that a translation did not carry.}
        result: {$ref: "#/components/schemas/Result"}
    Result:
      type: object
      properties:
        status: {type: integer}
        body: {description: "The answer: a string if it is not JSON, and null if it was not kept."}
    JobPage:
      type: object
      properties:
        object: {const: list}
        data: {type: array, items: {$ref: "#/components/schemas/Job"}}
        next: {type: string}
        has_more: {type: boolean}
    Expiry:
      type: object
      properties:
        anchor: {const: created_at}
        seconds: {type: integer, minimum: 3600, maximum: 2592000, default: 2592000}
    File:
      type: object
      properties:
        id: {type: string}
        object: {const: file}
        bytes: {type: integer}
        created_at: {type: integer, description: Unix seconds.}
        expires_at: {type: integer}
        filename: {type: string}
        purpose: {enum: [batch, batch_output]}
        status: {const: processed}
    FileList:
      type: object
      properties:
        object: {const: list}
        data: {type: array, items: {$ref: "#/components/schemas/File"}}
        first_id: {type: [string, "null"]}
        last_id: {type: [string, "null"]}
        has_more: {type: boolean}
    Batch:
      type: object
      description: Times are Unix seconds.
      properties:
        id: {type: string}
        object: {const: batch}
        endpoint: {type: string}
        model: {type: [string, "null"], description: "Null until the file is checked, or if its lines name several."}
        input_file_id: {type: string}
        completion_window: {type: string}
        status: {enum: [validating, failed, in_progress, finalizing, completed, expired, cancelling, cancelled]}
        errors:
          type: [object, "null"]
          properties:
            object: {const: list}
            data:
              type: array
              items: {type: object, properties: {code: {type: string}, message: {type: string}, param: {type: "null"}, line: {type: [integer, "null"]}}}
        output_file_id: {type: [string, "null"], description: "The lines that succeeded, once the batch has ended."}
        error_file_id: {type: [string, "null"], description: The other lines.}
        created_at: {type: integer}
        expires_at: {type: integer}
        in_progress_at: {type: [integer, "null"]}
        finalizing_at: {type: [integer, "null"]}
        completed_at: {type: [integer, "null"]}
        failed_at: {type: [integer, "null"]}
        expired_at: {type: [integer, "null"]}
        cancelling_at: {type: [integer, "null"]}
        cancelled_at: {type: [integer, "null"]}
        request_counts: {type: object, properties: {total: {type: integer}, completed: {type: integer}, failed: {type: integer}}}
        usage:
          type: object
          properties:
            input_tokens: {type: integer}
            output_tokens: {type: integer}
            total_tokens: {type: integer}
            input_tokens_details: {type: object, properties: {cached_tokens: {type: integer}}}
            output_tokens_details: {type: object, properties: {reasoning_tokens: {type: integer}}}
        metadata: {type: [object, "null"], additionalProperties: {type: string}}
        cost_usd: {type: number, description: Of the lines that have ended.}
        deadline: {type: integer}
        expected_finish: {type: integer, description: "Left out of a list, and where it cannot be told."}
        deadline_at_risk: {type: boolean}
        waiting_for: {type: string, description: "As in a job, for one of its queued lines. Or `rate`, if the rate of its tier or key sets its speed."}
        stalled: {type: string, description: Why its lines cannot enter the queue.}
    BatchList:
      type: object
      properties:
        object: {const: list}
        data: {type: array, items: {$ref: "#/components/schemas/Batch"}}
        first_id: {type: [string, "null"]}
        last_id: {type: [string, "null"]}
        has_more: {type: boolean}
    Quota:
      type: object
      properties:
        object: {const: quota}
        key: {type: string}
        team: {type: string}
        user: {type: string}
        tier: {type: string}
        buckets: {type: array, items: {$ref: "#/components/schemas/Bucket"}}
        budgets: {type: array, items: {$ref: "#/components/schemas/Budget"}}
    UsageReport:
      type: object
      properties:
        object: {const: usage}
        key: {type: string}
        user: {type: string, description: Left out where the report covers the whole key.}
        from: {type: string, format: date}
        to: {type: string, format: date}
        timezone: {type: string}
        by: {type: array, items: {type: string}}
        total: {$ref: "#/components/schemas/UsageAmounts"}
        rows:
          type: array
          items:
            allOf: [{$ref: "#/components/schemas/UsageAmounts"}]
            properties:
              month: {type: string}
              day: {type: string, format: date}
              team: {type: string}
              key: {type: string}
              user: {type: string}
              model: {type: string}
              provider: {type: string}
              others: {type: boolean, description: The key's users beyond the number that a day keeps by name.}
    UsageAmounts:
      type: object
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
    Bucket:
      type: object
      properties:
        scope: {enum: [user, key]}
        burst: {type: integer}
        rate: {type: number, description: The calls a second that refill the bucket.}
        remaining: {type: integer}
        next_token_seconds: {type: number}
    Budget:
      type: object
      properties:
        scope: {enum: [user, key, team, system]}
        period: {enum: [daily, monthly]}
        team: {type: string}
        binding: {type: boolean, description: True for the one budget that has the least left.}
        limit_usd: {type: number}
        spent_usd: {type: number}
        held_usd: {type: number}
        remaining_usd: {type: number}
        resets_at: {type: string, format: date-time}
