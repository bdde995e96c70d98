openapi: 3.0.3
info:
  title: chatfold
  version: "1"
  description: |
    A store for the checkpoints of AI-agent chats. docs/api.md says how the routes work together, and has the limits
    that flags set.

    Unknown parameters and body fields are ignored. Text must be UTF-8, and a name is Unicode text without NUL. Every
    other value comes back as it was written, except that bare NaN and Infinity are stored as null.

    The reply to a GET is compressed with zstd or gzip if Accept-Encoding allows. A reply that fails halfway ends with a
    cut connection, so it cannot pass for a whole one. A request's headers may take 10 s, and a reply or a socket that is
    not read for a minute is cut off. A body for runs or drafts may have 4 MiB.
security: [{serviceToken: []}]

paths:
  /api/v4/ai/duo_workflows/workflows:
    post:
      operationId: createWorkflow
      summary: Create a workflow, or find the one that has the key
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Description"
                - type: object
                  properties:
                    unless_deleted:
                      type: boolean
                      nullable: true
                      description: Needs a key. Answers 410 if a workflow with that key was deleted, and none has it now.
      responses:
        "200":
          description: The key had a workflow already, which is unchanged.
          content: {application/json: {schema: {$ref: "#/components/schemas/Workflow"}}}
        "201":
          description: Created. An id is never used again.
          content: {application/json: {schema: {$ref: "#/components/schemas/Workflow"}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listWorkflows
      summary: List workflows, newest activity first, and an owner's pinned ones before the others
      description: >-
        An owner's token lists that owner's, as brief rows. A page of those has fewer rows if long titles would take it
        past 10 KB. Pages by cursor repeat no row, but a chat that is written to meanwhile moves above them.
        A page is one query, and loads no blob. X-Total counts every match, which count=false and brief rows avoid. A search
        reads titles until its page is full, so give it an owner in a large database. include=messages folds the page's
        chats, and lists one that cannot be folded without its messages. After a fork, an edit or a redaction, a brief row
        waits up to 3 s for its new title and preview, and then has the earlier ones.
      security: [{serviceToken: []}, {readerToken: []}]
      parameters:
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/per_page"
        - {name: key, in: query, description: Only the workflow with this key., schema: {type: string}}
        - {name: owner, in: query, description: Only this owner's., schema: {type: string}}
        - {name: search, in: query, allowEmptyValue: true, description: "A part of the title, in any case.", schema: {type: string, maxLength: 1000}}
        - name: q
          in: query
          allowEmptyValue: true
          description: >-
            Words that a chat must all have, in its title or in what its user and agent say. It needs an owner, gives each row
            a match, and counts no total. Of more than 32 words the longest count, of a word 64 bytes, and of a message 1 MiB.
            It first indexes what the owner's chats have gained, and gets 503 if that takes over 10 s.
          schema: {type: string, maxLength: 1000}
        - name: archived
          in: query
          description: >-
            true lists archived workflows too, false none of them, and only no others. By default an owner's list leaves them out,
            unless it is a search or has a key.
          schema: {type: string, enum: ["true", "false", only]}
        - {name: cursor, in: query, allowEmptyValue: true, description: The X-Next-Cursor of the page before., schema: {type: string}}
        - {name: count, in: query, description: False leaves out the numbered pages' headers., schema: {type: boolean}}
        - {name: brief, in: query, description: Gives the service token the rows that an owner gets., schema: {type: boolean}}
        - {name: include, in: query, description: Adds messages and incomplete to each row that is not brief., schema: {type: string, enum: [messages]}}
      responses:
        "200":
          description: One page. Brief rows, and pages by cursor, come with X-Next-Cursor and Link alone.
          headers: &paging
            X-Page: {schema: {type: integer}}
            X-Per-Page: {schema: {type: integer}}
            X-Next-Page: {description: Empty on the last page., schema: {type: string, nullable: true}}
            X-Prev-Page: {description: Empty on the first page., schema: {type: string, nullable: true}}
            X-Total: {schema: {type: integer}}
            X-Total-Pages: {schema: {type: integer}}
            Link: {description: "prev, next, first and last, without a host.", schema: {type: string}}
            X-Next-Cursor: {description: Of workflows. Absent on the last page., schema: {type: string}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Summary"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: eraseOwner
      summary: Delete every workflow of an owner
      description: After an interruption, call it again.
      parameters: [{name: owner, in: query, required: true, schema: {type: string, minLength: 1}}]
      responses:
        "204": {description: None is left.}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/feedback:
    get:
      operationId: listFeedback
      summary: List users' feedback on all workflows, oldest first
      description: Feedback that changes moves to the end, and what was taken back is gone.
      parameters:
        - {name: since, in: query, allowEmptyValue: true, description: Only what was given or changed from then on., schema: {type: string, format: date-time}}
        - {name: owner, in: query, description: Only on this owner's workflows., schema: {type: string}}
        - {name: cursor, in: query, allowEmptyValue: true, description: The X-Next-Cursor of the page before., schema: {type: string}}
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/per_page"
      responses:
        "200":
          description: One page.
          headers:
            X-Next-Cursor: {description: Absent on the last page., schema: {type: string}}
            Link: {description: "next, without a host.", schema: {type: string}}
          content:
            application/json:
              schema:
                type: array
                items:
                  allOf:
                    - $ref: "#/components/schemas/Feedback"
                    - {type: object, required: [workflow], properties: {workflow: {type: integer, format: int64}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/usage:
    get:
      operationId: getUsage
      summary: Sum the tokens that models have reported, by model
      parameters:
        - {name: owner, in: query, description: Only the workflows that this owner has now., schema: {type: string}}
        - {name: since, in: query, description: Calls from this time on., schema: {type: string, format: date-time}}
        - {name: until, in: query, description: Calls before this time., schema: {type: string, format: date-time}}
      responses:
        "200":
          description: In the order of the models' names.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Usage"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/titles:
    get:
      operationId: getTitles
      summary: Read the title and epoch of several workflows
      security: [{serviceToken: []}, {readerToken: []}]
      parameters:
        - {name: workflows, in: query, explode: false, schema: {type: array, maxItems: 500, items: {type: integer, format: int64}}}
      responses:
        "200":
          description: Each id is in one of the two lists.
          content:
            application/json:
              schema:
                type: object
                required: [rows, gone]
                properties:
                  rows:
                    type: array
                    items:
                      type: object
                      description: These fields of a brief row.
                      required: [id, key, title]
                      properties:
                        id: {type: integer, format: int64}
                        key: {type: string, nullable: true}
                        title: {type: string, nullable: true}
                        goal: {type: string}
                        epoch: {type: integer}
                  gone: {type: array, description: Those that do not exist or that the token does not open., items: {type: integer, format: int64}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/subscribe:
    get:
      operationId: subscribeToList
      summary: Follow a list of workflows by websocket
      description: >-
        It has the tokens, pings and close codes of a chat's socket. A token that may not list gets 4401. The client
        holds every row from the newest down to the last that it asked for, and a change sends one row, so none is
        skipped or repeated. Once 200 new chats have piled up on top, the oldest rows are removed again. If a hint between
        nodes is lost, the change comes within 2 s, or 1 s for each 4,000 rows that the node's lists hold.
      x-client-messages: {$ref: "#/components/schemas/ListRequest"}
      x-server-messages: {$ref: "#/components/schemas/ListMessage"}
      security: []
      responses:
        "101": {description: The socket is open.}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/tokens:
    post:
      operationId: createOwnerToken
      summary: Sign a token that lists and reads an owner's workflows
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [owner]
              properties:
                owner: {type: string, minLength: 1, maxLength: 255}
                act: {type: boolean, nullable: true, default: false, description: The token may also post actions on those workflows.}
                ttl_seconds: {type: integer, nullable: true, minimum: 1, maximum: 31622400, default: 3600}
      responses:
        "201":
          description: A JWT with the claim owner, and act if that is true.
          content:
            application/json:
              schema:
                type: object
                required: [token, expires_at]
                properties: {token: {type: string}, expires_at: {type: string, format: date-time}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getWorkflow
      summary: Read a workflow
      security: [{serviceToken: []}, {readerToken: []}, {shareToken: []}]
      responses:
        "200":
          description: The workflow.
          content: {application/json: {schema: {$ref: "#/components/schemas/Summary"}}}
        default: {$ref: "#/components/responses/Refusal"}
    patch:
      operationId: describeWorkflow
      summary: Change the fields that the body has
      description: >-
        Null clears a field. A key that another workflow has gets 409. When the owner changes, the old owner's sockets
        close with 4404. It does not move the workflow in a list.
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Description"}}}
      responses:
        "200":
          description: The workflow.
          content: {application/json: {schema: {$ref: "#/components/schemas/Workflow"}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteWorkflow
      summary: Delete a workflow and all of its rows
      responses:
        "204": {description: Deleted. Its sockets close with 4404.}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/checkpoints:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: writeCheckpoint
      summary: Store a checkpoint and its blobs, all or nothing
      description: |
        Await the parent's 201 first. Of a checkpoint that is sent again the newest header stays, checkpoint_ns included.
        So do the first blob of each channel, version and step_action, and each channel's first whole value. New blobs are added.

        These limits are fixed:

        - 4 times --max-inflated for all blobs together, inflated
        - 50,000 keys in the body, the checkpoint, its channel_values or its channel_versions
        - 1,000,000 keys at the top level of all the values that the write stores
        - 1,000,000 items and keys, at any depth, in a blob of ui_chat_log

        --max-blob also binds a derived blob. A state may pass --max-chat-size by a thirty-second for each node that writes it.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Write"}}}
      responses:
        "201":
          description: Stored durably.
          content:
            application/json:
              schema:
                type: object
                required: [id, thread_ts, parent_ts]
                properties:
                  id: {type: integer, format: int64}
                  thread_ts: {type: string}
                  parent_ts: {type: string, nullable: true}
                  turn:
                    type: object
                    properties:
                      held: {type: array, items: {type: string}, description: The drafts whose entries wait. Those of the step's other messages may be dropped.}
                      warnings: {type: array, items: {type: string}, description: For the application's developer.}
        "200": {description: "Nothing was stored, since the field turn needs an answer.", content: {application/json: {schema: {$ref: "#/components/schemas/Asked"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listCheckpoints
      summary: List checkpoints with their states, greatest thread_ts first
      parameters:
        - $ref: "#/components/parameters/page"
        - $ref: "#/components/parameters/per_page"
        - $ref: "#/components/parameters/channels"
        - $ref: "#/components/parameters/accept_compressed"
        - name: checkpoint_ns
          in: query
          allowEmptyValue: true
          description: Only this lineage. Empty means the top-level one; absent, all.
          schema: {type: string}
        - name: before
          in: query
          description: Only checkpoints whose thread_ts is less than this.
          schema: {type: string}
        - name: metadata
          in: query
          description: A JSON object. Only checkpoints whose metadata has each of its keys with an equal value. Absent counts as null.
          schema: {type: string}
        - name: count
          in: query
          description: With false, the list is not counted and the reply has no paging headers.
          schema: {type: boolean, default: true}
      responses:
        "200":
          description: One page.
          headers: *paging
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Checkpoint"}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/checkpoints/by_thread_ts:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getCheckpoint
      summary: Read one checkpoint with its state
      parameters:
        - $ref: "#/components/parameters/thread_ts"
        - $ref: "#/components/parameters/channels"
        - $ref: "#/components/parameters/accept_compressed"
      responses:
        "200":
          description: The checkpoint.
          content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/checkpoint_writes_batch:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: addPendingWrites
      summary: Store pending writes, all or nothing
      description: >-
        They may come before their checkpoint. Of two with one task and idx the first stays, unless idx is negative or both
        are of the channel __interrupt__. A batch's splices, and its patches, may stand for --max-body bytes. Batches of over
        500 take turns.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [thread_ts, checkpoint_writes]
              properties:
                thread_ts: {$ref: "#/components/schemas/Name"}
                epoch: {$ref: "#/components/schemas/ExpectedEpoch"}
                run: {$ref: "#/components/schemas/ExpectedRun"}
                base: {type: string, nullable: true, maxLength: 255, description: The checkpoint that the splices refer to. By default thread_ts.}
                checkpoint_writes:
                  type: array
                  minItems: 1
                  maxItems: 10000
                  items: {anyOf: [{$ref: "#/components/schemas/PendingWrite"}, {$ref: "#/components/schemas/SplicedWrite"}, {$ref: "#/components/schemas/PatchedWrite"}]}
      responses:
        "200":
          description: Stored durably.
          content: {application/json: {schema: {type: object, maxProperties: 0}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/writes:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: writeAll
      summary: Store checkpoints and pending writes, and end a run, in one request
      description: >-
        They are done in order, up to the first that is refused or needs an answer. Send that one to its own route to learn why.
        If a list that ended its run is sent again, the writes before that end get empty replies.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [writes]
              properties:
                writes:
                  type: array
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    minProperties: 1
                    maxProperties: 1
                    additionalProperties: false
                    properties:
                      checkpoint: {type: object, description: A body of checkpoints.}
                      pending: {type: object, description: A body of checkpoint_writes_batch.}
                      usage:
                        type: object
                        description: It has no route of its own, and is never refused. A checkpoint's turn.usage takes the same list.
                        properties:
                          format: {type: string, description: The adapter's.}
                          calls: {type: array, items: {$ref: "#/components/schemas/Usage"}}
                      end: {type: object, description: A body of turns/end.}
      responses:
        "200":
          description: Those that have a reply, which is that of their own route, are stored durably.
          content: {application/json: {schema: {type: object, required: [replies], properties: {replies: {type: array, items: {type: object}}}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/messages:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getMessages
      summary: Read the chat
      security: [{serviceToken: []}, {readerToken: []}, {shareToken: []}]
      parameters:
        - {name: thread_ts, in: query, description: The checkpoint to read. By default the latest., schema: {type: string}}
        - {name: last, in: query, description: Only the newest so many., schema: {type: integer, format: int32, minimum: 0}}
        - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        "200":
          description: The messages, oldest first.
          headers: &tagged
            ETag: {required: true, schema: {type: string}}
          content:
            application/json:
              schema:
                type: object
                required: [messages, total, incomplete]
                properties:
                  messages: {$ref: "#/components/schemas/Messages"}
                  total: {type: integer, description: How many there are without last.}
                  incomplete: {$ref: "#/components/schemas/Incomplete"}
        "304": {description: Unchanged., headers: *tagged}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/branches:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getBranches
      summary: Read the alternatives to a checkpoint on the latest chain
      security: [{serviceToken: []}, {readerToken: []}]
      parameters: [{$ref: "#/components/parameters/thread_ts"}]
      responses:
        "200":
          description: >-
            One branch for each other checkpoint with the same chat parent, by thread_ts. It descends from there by the greatest
            child. A checkpoint that is unknown, wrote no chat blob or has no chat parent has none. One off the latest chain gets 400.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [fork_thread_ts, messages]
                  properties:
                    fork_thread_ts:
                      type: string
                      description: >-
                        The checkpoint to continue from: the descent's last that wrote no chat blob while status was
                        input_required or idle, or else its leaf.
                    messages: {description: Those that were stamped on the descent., allOf: [{$ref: "#/components/schemas/Messages"}]}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/attempts:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getAttempts
      summary: Read the places on a chain that have had several attempts
      description: >-
        Unlike in branches, any top-level checkpoints count, whoever speaks in them, and those that write a chat's first blob
        are attempts at one place under whichever root. Continuing an attempt does not change its number. A fork whose checkpoint
        adds no message has the thread_ts of the next message, or else of the last, unless another fork has that one.
      security: [{serviceToken: []}, {readerToken: []}]
      parameters:
        - {name: leaf, in: query, schema: {type: string}, description: "A top-level checkpoint. By default, the latest."}
      responses:
        "200":
          description: The forks on the leaf's chain, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [leaf, status, forks]
                properties:
                  leaf: {type: string, nullable: true, description: Null while the workflow has no checkpoint.}
                  status: {nullable: true, description: "That channel at the leaf, if the token may read it."}
                  forks:
                    type: array
                    items:
                      type: object
                      required: [thread_ts, index, leaves]
                      properties:
                        thread_ts: {type: string, description: The stamp of the first message of this chain's attempt.}
                        index: {type: integer, description: That attempt's place in leaves.}
                        leaves:
                          type: array
                          items: {type: string}
                          description: The newest top-level checkpoint of each attempt, the oldest attempt first.
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/attachments/{attachment}:
    parameters:
      - {$ref: "#/components/parameters/id"}
      - {name: attachment, in: path, required: true, schema: {type: string}, description: The id that an entry's part names.}
    get:
      operationId: getAttachment
      summary: Read a file that a message has
      security: [{serviceToken: []}, {readerToken: []}, {shareToken: []}]
      responses:
        "200":
          description: A raster image under its own type, and any other file as a download.
          content:
            image/*: {schema: {type: string, format: binary}}
            application/octet-stream: {schema: {type: string, format: binary}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/trace:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getTrace
      summary: Read every change of each channel on the latest chain
      parameters: [{$ref: "#/components/parameters/channels"}]
      responses:
        "200":
          description: The changes, by channel.
          content: {application/json: {schema: {type: object, additionalProperties: {type: array, items: {nullable: true}}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/export:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: exportWorkflow
      summary: Read a workflow as a workflow file
      responses:
        "200":
          description: >-
            JSON Lines. A line with thread_ts is a body for writeCheckpoint or, if it has checkpoint_writes, for
            addPendingWrites. One with past_runs, latest_run or feedback is also a body for addRecords. The first line has workflow,
            a Description with format 3. The last has end, whose lines counts all lines; without it the file was cut.
          content: {application/jsonl: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/records:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: addRecords
      summary: Store what an export holds besides writes, all or nothing
      description: >-
        Sending it again is harmless. A run that was running becomes lost. A workflow whose own latest run is none of
        these keeps it, and takes these as past runs. Feedback replaces only what is older.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                past_runs: {type: array, nullable: true, maxItems: 1000, items: {$ref: "#/components/schemas/RunRecord"}}
                feedback: {type: array, nullable: true, maxItems: 1000, items: {$ref: "#/components/schemas/Feedback"}}
                usage: {type: array, nullable: true, maxItems: 1000, items: {$ref: "#/components/schemas/Usage"}}
                latest_run: {type: object, nullable: true, allOf: [{$ref: "#/components/schemas/RunRecord"}]}
      responses:
        "200":
          description: Stored durably.
          content: {application/json: {schema: {type: object, maxProperties: 0}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/redactions:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: redact
      summary: Replace a text with [redacted] in every string value of the workflow, all or nothing
      description: |
        It reaches the blobs of all channels and branches, pending writes, headers, the goal, title and metadata, comments, and
        the latest run. If it replaces anything, it raises the workflow's epoch and ends an open run as failed.

        In base64 or a base64 data URL, the mark is cut or padded to the text's length. Names are left: key, owner, thread_ts,
        channel, version and task. So an attachment keeps its id, which the savers make from the hash of the file as it was.

        A short text gets 400, as it would also match ids and ordinary words. So does a part of a hidden category, or of a word
        that savers recognize values by, such as HumanMessage.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              properties:
                text: {type: string, minLength: 8, description: At most 64 KiB. It is never logged or kept.}
      responses:
        "200":
          description: Done durably.
          content:
            application/json:
              schema:
                type: object
                required: [replaced]
                properties:
                  replaced: {type: integer, description: Counts the text once in each snapshot that repeats it.}
                  left_in_keys: {type: boolean, description: "Present if the text also stands in the key of an object, where it stays."}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/tokens:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: createToken
      summary: Make a reader token for the workflow
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ttl_seconds: {type: integer, minimum: 1, maximum: 31622400, default: 3600}
      responses:
        "201":
          description: The token.
          content:
            application/json:
              schema:
                type: object
                required: [token, expires_at]
                properties:
                  token: {type: string}
                  expires_at: {type: string, format: date-time}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/shares:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: createShare
      summary: Share the chat as it stands
      description: A chat may have 100 shares, and the next gets 413. Sharing is no activity, and an export has no shares.
      responses:
        "201":
          description: The share.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Share"}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: revokeShares
      summary: Revoke all of the chat's shares, and close their sockets with 4404
      responses:
        "204": {description: It has none now.}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/shares/{share}:
    parameters: [{$ref: "#/components/parameters/id"}, {name: share, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: revokeShare
      summary: Revoke a share, and close its sockets with 4404
      responses:
        "204": {description: "It is revoked, or there was none with this id."}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/run:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getRun
      summary: Read the latest run and its drafts
      security: [{serviceToken: []}, {readerToken: []}]
      responses:
        "200":
          description: The run is null if there has been none. Each part's text is joined.
          content:
            application/json:
              schema:
                type: object
                required: [run, drafts]
                properties:
                  run: {type: object, nullable: true, allOf: [{$ref: "#/components/schemas/Run"}]}
                  drafts: {type: array, items: {$ref: "#/components/schemas/Change"}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/runs:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: startRun
      summary: Start a run, and take the workflow's lease
      description: >-
        Refused with 409 run_active while another is running, and with 409 out_of_date if after is wrong. Pass after when
        answering interrupts, so that a stale tab cannot approve a newer request.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, holder]
              properties:
                id: {$ref: "#/components/schemas/Name"}
                holder: {$ref: "#/components/schemas/Name"}
                after: {type: string, nullable: true, description: "If given, the id that the latest run must have, or null for none."}
      responses:
        "200":
          description: The workflow has had this id with another holder. Start nothing.
          content: &run {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        "201": {description: The run is this holder's., content: *run}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/runs/stop:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: stopRun
      summary: Ask the writer of a running run to stop
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                run: {type: string, nullable: true, description: Only the run with this id.}
      responses:
        "200": {description: Also if nothing was running., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/runs/end:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: endRun
      summary: End a run, and drop its drafts
      description: Refused with 409 run_ended if the run is unknown, or was lost and has been replaced.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [run, state]
              properties:
                run: {$ref: "#/components/schemas/Name"}
                state: {type: string, enum: [finished, waiting, stopped, failed]}
                error: {type: string, nullable: true, description: Shown to readers. Cut to 16 KiB.}
                interrupts: {type: array, nullable: true, maxItems: 1000, items: {$ref: "#/components/schemas/Interrupt"}}
                thread_ts: {type: string, nullable: true, maxLength: 255}
      responses:
        "200": {description: The run. One that had ended already is unchanged., content: *run}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/actions:
    post:
      operationId: act
      summary: Do a browser's action, with the agent that --agent names
      description: |
        It takes the service token, or an owner's that was made with act, for that owner's chats. It is answered once the agent's
        headers arrive. A 4xx of the agent's is passed on, with the code agent_refused and its text as the message, but for 401, 403
        and 404. Those and any other failure to answer give 502, or 504 after 50 s. Past the limits on runs, an owner gets 429 and
        anyone 503. Under --agent-no-sharing a share gets 403. A refused action saves nothing.
      security: [{serviceToken: []}, {readerToken: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: At most 16 MiB. The other fields are those of its type, as the panel and the list post them.
              required: [type]
              properties:
                type: {type: string, enum: [send, retry, edit, answer, stop, feedback, pin, archive, share, unshare, create, rename, delete]}
                id:
                  type: string
                  description: |
                    An action with an id that has been done does nothing. Of those that start no run, a chat remembers its last
                    1,000. A share that is sent again gets the same token or, once that is revoked, 409.
                workflow: {description: The chat's id.}
                score: {type: integer, enum: [1, -1, 0], description: "Of feedback, on the message that thread_ts and message_id name. 0 takes it back."}
                comment: {type: string, nullable: true, maxLength: 2000, description: "Of feedback. Without it, the message has none."}
                pinned: {type: boolean, nullable: true, default: true, description: Of pin.}
                archived: {type: boolean, nullable: true, default: true, description: Of archive.}
                share: {type: string, nullable: true, description: "Of unshare: a share's id. Without it, all are revoked."}
                body: {type: object, nullable: true, description: "Up to 16 KiB, for the agent."}
      responses:
        "200":
          description: Accepted. The run goes on.
          content:
            application/json:
              schema:
                type: object
                required: [workflow]
                properties: {workflow: {type: integer, format: int64}, run: {type: string}, share: {$ref: "#/components/schemas/Share"}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/turns:
    post:
      operationId: beginTurn
      summary: Do a browser's action as far as the server can, or begin a run without one
      description: |
        A refusal with the code action_refused, workflow_not_found, run_active, run_waiting, out_of_date or other_format has a
        message that is fit for the user. An action that has been done before gets no plan.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/TurnSettings"
                - type: object
                  properties:
                    key: {type: string, description: The thread's.}
                    owner: {type: string, description: "In place of key: the action may name any of this owner's chats."}
                    prefix: {type: string, description: The keys of those chats start with it.}
                    action: {nullable: true, description: "As the browser posted it. Its body, an object of up to 16 KiB, goes to a stateless agent."}
                    holder: {type: string, description: "Random, and the same when the request is sent again."}
                    own_input: {type: boolean, description: "The application makes the agent's input of the message, and so takes any file."}
                    wants_header: {type: boolean, description: The plan is to have header and epoch.}
      responses:
        "200":
          description: Done, or asked.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Asked"
                  - type: object
                    properties:
                      workflow: {type: integer, format: int64}
                      key: {type: string}
                      run: {type: string}
                      share: {$ref: "#/components/schemas/Share"}
                      plan: {$ref: "#/components/schemas/Plan"}
                      voices:
                        type: object
                        description: >-
                          By the path of a node, joined by |, with * for those of a graph that is not known. Only where one streams may a
                          model's events be sent. Its suspects are the steps to name in a warning. Only where it has progress may steps and progress be sent.
                        additionalProperties: {type: object, properties: {streams: {type: boolean}, progress: {type: boolean}, suspects: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/turns/import:
    post:
      operationId: importMessages
      summary: Store a stateless agent's messages as a chat, or those of them that it lacks
      description: A chat with other messages gets 409 other_messages, and one of another format 409 other_format.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/TurnSettings"
                - type: object
                  required: [key, messages]
                  properties:
                    key: {type: string}
                    messages: {type: array, items: {type: object, additionalProperties: true}}
      responses:
        "200":
          description: Stored.
          content: {application/json: {schema: {type: object, properties: {workflow: {type: integer, format: int64}}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/turns/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: saveEvents
      summary: Store a stateless agent's events as far as its last whole step, or all of them to end its run
      description: |
        Send it when a reply for drafts says save, one at a time for a run. Then forget the events that are saved, and begin the
        drafts anew from version 0, with the reply's memo and the other events.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/TurnSettings"
                - type: object
                  required: [run]
                  properties:
                    run: {type: string}
                    first: {type: integer, description: How many of the run's events come before these.}
                    events:
                      type: array
                      items: {nullable: true}
                      description: >-
                        The data [DONE] of server-sent events is the event {"type": "[DONE]"}. A run that ends without events keeps
                        what its drafts show.
                    end: {type: string, enum: [closed, stopped, failed, lost], description: With closed the events say how the run came out.}
                    error: {type: string, description: "Shown to readers, unlike the message of AG-UI's RUN_ERROR."}
      responses:
        "200":
          description: Stored.
          content:
            application/json:
              schema:
                type: object
                properties:
                  saved: {type: integer, description: How many of the run's events are stored.}
                  memo: {type: string}
                  state: {type: string, description: "The run's. Unless it is running, abort the agent."}
                  error: {type: string, nullable: true}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/turns/close:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: closeTurn
      summary: Close a turn that was stopped or left unfinished in the chat, and learn what the state must gain
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Unfinished"
                - type: object
                  properties:
                    tail: {type: array, items: {$ref: "#/components/schemas/Told"}, description: The state's messages from the last that is no result.}
      responses:
        "200":
          description: Closed, or asked.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Asked"
                  - type: object
                    properties:
                      additions:
                        type: array
                        nullable: true
                        description: Each is the id of one of the request's messages, or a new one. Null if the chat has gone another way.
                        items: {type: object, properties: {id: {type: string}, message: {type: object, additionalProperties: true}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/turns/end:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: endTurn
      summary: End a run, once the chat has all that its drafts showed
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Unfinished"
                - type: object
                  required: [state]
                  properties:
                    state: {type: string, enum: [finished, waiting, stopped, failed, lost]}
                    error: {type: string, description: Shown to readers.}
                    interrupts: {type: array, items: {$ref: "#/components/schemas/Interrupt"}, description: As the framework raised them.}
                    paused_before: {type: array, items: {type: string}, description: "The steps that are due, if it raised none."}
      responses:
        "200":
          description: The run, or an ask.
          content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Run"}, {$ref: "#/components/schemas/Asked"}]}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/drafts:
    post:
      operationId: appendDrafts
      summary: Change the drafts of many runs, renew their leases, and hear whether to stop
      description: |
        With from equal to to, an item only renews the lease. It also revives a lost run that no other has replaced. A node takes
        250 lists of changes a second for one run: a request waits its turn, and of two in one turn the second is not applied.

        A run's drafts hold 1 MiB of text, past which a draft stops growing. Their keys, names and ids, with 128 bytes for each
        draft and part, hold 256 KiB, past which further ones are left out. A node holds about a twelfth of --max-memory of drafts
        for its sockets, and shows a run's only while there is room.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [runs]
              properties:
                runs:
                  type: array
                  maxItems: 1000
                  items:
                    type: object
                    required: [workflow, run, from, to]
                    properties:
                      workflow: {type: integer, format: int64}
                      run: {$ref: "#/components/schemas/Name"}
                      from: {type: integer, format: int64, minimum: 0, description: "The version that the changes follow, or 0 to replace all drafts."}
                      to: {type: integer, format: int64, minimum: 0, description: The version that they make.}
                      changes: {type: array, nullable: true, items: {$ref: "#/components/schemas/Change"}}
                      updates: {type: array, items: {$ref: "#/components/schemas/DraftUpdate"}, description: "An adapter's, which the server makes the changes of."}
                      format: {type: string, description: Of updates.}
                      reasoning: {type: boolean, description: Whether updates may show reasoning.}
                      memo: {type: string, description: The one that came with the version that is named by from.}
      responses:
        "200":
          description: One item for each of the request's, in order.
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs:
                    type: array
                    items:
                      type: object
                      required: [version]
                      properties:
                        version: {type: integer, format: int64, description: "If it is not the item's to, send everything again from 0."}
                        memo: {type: string, description: What the next updates need to know of these.}
                        save: {type: boolean, description: A stateless agent's events should go to turns/events now.}
                        stop: {type: boolean, description: Someone asked the run to stop.}
                        ended: {type: boolean, description: The run has ended or its workflow is gone. Write nothing more.}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/subscribe:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: subscribe
      summary: Open the websocket
      description: |
        Messages are JSON text, compressed if the client offers it. The client subscribes within 10 s, or 1 s on a full
        node, and its messages may have 64 KiB. An update comes at once and on each change, and {"type":"ping"} every 25 s,
        which needs no answer. Both sides ignore a type that they do not know. Each close code comes with a reason:

        - 4400: a bad or large message, or a channel that --reader-channel forbids. Do not come back
        - 4401: the token is not valid or has expired. Come back with a new one
        - 4404: no such workflow, deleted, or not the token's. Erase the copy
        - 1012: the server is restarting. Come back
        - 1013: the chat cannot be read now, the client was too slow, or its token has too many sockets. Come back

        The handshake gets 403 from an origin that is not allowed, and 503 when the server is full or stopping.
      x-client-messages: {$ref: "#/components/schemas/ChatRequest"}
      x-server-messages: {oneOf: [{$ref: "#/components/schemas/Update"}, {$ref: "#/components/schemas/RunMessage"}]}
      security: []
      responses:
        "101": {description: The socket is open.}
        default: {$ref: "#/components/responses/Refusal"}

  /:
    get:
      operationId: getPage
      summary: The page, as in /?workflow=ID#token=TOKEN
      security: []
      responses:
        "200": {description: The page., headers: *tagged, content: {text/html: {}}}
        "304": {description: Unchanged.}
  /assets/{name}:
    get:
      operationId: getAsset
      summary: A script or style sheet, such as panel.js, for any origin
      security: []
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The file., headers: *tagged, content: {text/javascript: {}, text/css: {}}}
        "304": {description: Unchanged.}
        default: {$ref: "#/components/responses/Refusal"}
  /fold.wasm:
    get:
      operationId: getModule
      summary: The module that folds histories, for any origin
      security: []
      responses:
        "200": {description: The bytes that the server runs too., headers: *tagged, content: {application/wasm: {}}}
        "304": {description: Unchanged.}
  /openapi.yaml:
    get:
      operationId: getDescription
      summary: This description
      security: []
      responses:
        "200": {description: This file., headers: *tagged, content: {application/yaml: {}}}
        "304": {description: Unchanged.}
  /api/v4/ai/duo_workflows/workflows/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: listEvents
      summary: Answer the poll of GitLab's gateway
      responses:
        "200":
          description: Always empty, as no route takes an event.
          content: {application/json: {schema: {type: array, maxItems: 0, items: {type: object}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/v4/ai/duo_workflows/workflows/{id}/audit_events:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: dropAuditEvents
      summary: Accept the audit events of GitLab's gateway, and keep none
      requestBody:
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: Nothing was stored.
          content: {application/json: {schema: {type: object, required: [stored], properties: {stored: {type: boolean, enum: [false]}}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /api/graphql:
    post:
      operationId: queryGraphQL
      summary: Answer GitLab's query duoWorkflowWorkflows
      description: >-
        docs/gitlab.md describes the query, and introspection gives its schema. A body may have 64 KiB and its query 16 KiB,
        15 levels and 500 selections. Aliases may have it reach any one field 8 times.
      security: [{serviceToken: []}, {readerToken: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [query]
              properties:
                query: {type: string}
                variables: {type: object, nullable: true}
                operationName: {type: string, nullable: true}
      responses:
        "200":
          description: The answer. A fault of the query, such as passing a limit, is in errors.
          content:
            application/json:
              schema:
                type: object
                properties:
                  data: {type: object, nullable: true}
                  errors: {type: array, items: {type: object}}
        default: {$ref: "#/components/responses/Refusal"}

  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers
      security: []
      responses:
        "200": {description: It does., content: {text/plain: {}}}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether the database answers and the server is not shutting down
      security: []
      responses:
        "200": {description: Ready., content: {text/plain: {}}}
        "503": {$ref: "#/components/responses/Refusal"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: The metrics., content: {text/plain: {}}}

components:
  securitySchemes:
    serviceToken: {type: http, scheme: bearer, description: May do everything.}
    shareToken:
      type: http
      scheme: bearer
      description: |
        Reads one chat as it stood when it was shared: its row, messages, attachments and socket. Other routes answer 403, and a
        revoked one gets 404. It has no alternatives, channels, run, feedback, key or goal, and thread_ts may name only its own
        checkpoint. It gets no text that had been edited or cleared, and only the files that its messages name. Its socket sends
        folded steps, under a cursor of its own. Its title is the given one until that changes, and else the start of the first
        user message. It does not expire, and outlasts a change of keys.
    readerToken:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: |
        HS256 over {workflows, iat, exp}, or {owner, exp} for an owner's token. It is never read from a query string. With
        workflows, iat may be a minute ahead at most, and the token opens no workflow that was made over 1.1 s after it.

        The latest checkpoint decides which channels' values it gets. If that has an object under chatfold, chatfold_py or
        chatfold_turn, they are those in its list reader_channels, and subscribing to another gives nothing. Otherwise they
        are those of --reader-channel, and subscribing to another closes the socket with 4400.

  parameters:
    id: {name: id, in: path, required: true, schema: {type: integer, format: int64}}
    thread_ts: {name: thread_ts, in: query, required: true, schema: {type: string, minLength: 1}}
    page: {name: page, in: query, schema: {type: integer, format: int32, minimum: 1, default: 1}}
    per_page:
      name: per_page
      in: query
      description: More than 100 counts as 100.
      schema: {type: integer, format: int32, minimum: 1, default: 20}
    channels:
      name: channels
      in: query
      description: Only these channels, as channels=a,b or channels[]=a&channels[]=b. Unknown names are dropped, and no blob of another channel is loaded.
      explode: false
      schema: {type: array, minItems: 1, maxItems: 100, items: {$ref: "#/components/schemas/Name"}}
    accept_compressed:
      name: accept_compressed
      in: query
      description: Gives compressed_checkpoint in place of checkpoint.
      schema: {type: boolean, default: false}

  responses:
    Refusal:
      description: |
        - 400: a field or parameter is wrong, a blob is corrupt, or parent_ts makes a cycle
        - 401: the token is missing, not valid or expired
        - 403: the route needs the service token, or a socket's origin is not allowed
        - 404: no such workflow, checkpoint or route, or the token is for another workflow. Without a code, such as
          workflow_not_found or checkpoint_not_found, it may be a proxy's, and says nothing about the chat
        - 408: the body came too slowly
        - 409: the checkpoint is stored with another parent, or the code says what else is in the way
        - 410: with the code deleted, unless_deleted kept a workflow from being made
        - 413: a size is past its limit
        - 422: it could never fit --max-memory; the workflow can still be exported and deleted
        - 500: stored data could not be folded
        - 503: the database is unavailable or the server is full; safe to retry
      headers:
        Retry-After: {description: "With 503, in seconds.", schema: {type: integer}}
      content:
        application/json:
          schema:
            type: object
            required: [message]
            properties:
              message: {type: string, description: Names the field or limit and the cause.}
              code: {type: string, description: Names a refusal that a program may act on.}

  schemas:
    Name: {type: string, minLength: 1, maxLength: 255}
    Packed: {type: string, format: byte, description: Base64 of zlib of JSON.}
    Incomplete: {type: boolean, description: The chain stops at a parent that has not arrived.}
    Description:
      type: object
      properties:
        key: {type: string, nullable: true, minLength: 1, maxLength: 255, description: The caller's unique name for it.}
        goal: {type: string, nullable: true, description: At most 64 KiB.}
        owner: {type: string, nullable: true, minLength: 1, maxLength: 255}
        title: {type: string, nullable: true, maxLength: 1000, description: "Leaves a title that the user gave, unless it is null or comes with title_by_user."}
        title_by_user: {type: boolean, nullable: true, description: "With title: whether the user gave it, as by the action rename. Either value replaces any title."}
        pinned: {type: boolean, nullable: true}
        archived: {type: boolean, nullable: true}
        metadata: {type: object, nullable: true, description: "At most 64 KiB, replaced whole."}
        created_at: {type: string, nullable: true, format: date-time, description: For moving a chat in.}
        updated_at: {type: string, nullable: true, format: date-time, description: "For moving a chat in, after its last write. --retention goes by it."}
        status_event:
          type: string
          nullable: true
          enum: [start, resume, retry, require_input, require_plan_approval, require_tool_call_approval, pause, stop, drop, finish, null]
          description: Moves the status, as docs/gitlab.md says. Null leaves it as it is.
    Workflow:
      type: object
      required: [id, key, title, pinned, archived, created_at, updated_at]
      properties:
        id: {type: integer, format: int64}
        key: {type: string, nullable: true}
        goal: {type: string, nullable: true, description: "A brief row has only its start, and only if it has no title."}
        title: {type: string, nullable: true, description: "The one given, or else the start of the first user message."}
        title_by_user: {type: boolean, description: For the service token.}
        pinned: {type: boolean}
        archived: {type: boolean}
        shared: {type: boolean, description: Present if the chat has a share.}
        owner: {type: string, nullable: true, description: For the service token.}
        metadata: {type: object, nullable: true, description: For the service token.}
        epoch: {type: integer, description: It rises when stored text is rewritten. Readers and brief rows have it only above 0.}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time, description: The last write.}
        status:
          nullable: true
          description: >-
            Where the last status_event led. Before any, and always in a brief row, a Summary has the latest value of the
            status channel. Null if the token may not read that channel.
    Summary:
      allOf:
        - $ref: "#/components/schemas/Workflow"
        - type: object
          required: [status, run]
          properties:
            run: {type: string, nullable: true, description: The state of the latest run.}
            preview: {type: string, nullable: true, description: "In a brief row, in place of last_message: the start of its text."}
            match:
              type: object
              description: >-
                With q, the message that has the most of its words. Both names are null if only the title has any, or if the
                chat cannot be read within 3 s.
              required: [message_id, thread_ts, snippet]
              properties:
                message_id: {nullable: true}
                thread_ts: {type: string, nullable: true}
                snippet: {type: string, description: "One line of plain text, of up to 120 bytes."}
            feedback: {type: array, items: {$ref: "#/components/schemas/Feedback"}, description: "Only in getWorkflow, if there has been any."}
            last_message: {type: object, nullable: true, allOf: [{$ref: "#/components/schemas/Message"}]}
            messages: {$ref: "#/components/schemas/Messages"}
            incomplete: {$ref: "#/components/schemas/Incomplete"}
    Share:
      type: object
      required: [id, token]
      properties: {id: {type: string}, token: {type: string}}
    Feedback:
      type: object
      description: A workflow may have it on 1,000 messages.
      required: [thread_ts, message_id, score, updated_at]
      properties:
        thread_ts: {type: string, description: The checkpoint that added the message.}
        message_id: {type: string}
        score: {type: integer, enum: [1, -1]}
        comment: {type: string, nullable: true}
        updated_at: {type: string, format: date-time}
    Run:
      type: object
      required: [id, state, stopping, error, interrupts, thread_ts]
      properties:
        id: {type: string}
        state: {type: string, enum: [running, finished, waiting, stopped, failed, lost]}
        stopping: {type: boolean}
        error: {type: string, nullable: true}
        interrupts: {type: array, items: {$ref: "#/components/schemas/Interrupt"}}
        thread_ts: {type: string, nullable: true, description: The checkpoint at which it ended.}
    Usage:
      type: object
      required: [input_tokens, output_tokens]
      properties:
        model: {type: string, nullable: true}
        input_tokens: {type: integer, format: int64}
        output_tokens: {type: integer, format: int64}
        call: {type: string, description: In a write or a record. A workflow counts each call once.}
        at: {type: string, format: date-time, description: In a record.}
    RunRecord:
      type: object
      description: Of a past run, only id, state and thread_ts are kept.
      required: [id, state]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        state: {type: string, enum: [running, finished, waiting, stopped, failed, lost]}
        thread_ts: {type: string, nullable: true, maxLength: 255}
        error: {type: string, nullable: true}
        interrupts: {type: array, nullable: true, maxItems: 1000, items: {$ref: "#/components/schemas/Interrupt"}}
        drafts: {type: array, nullable: true, items: {$ref: "#/components/schemas/Change"}}
    Interrupt:
      type: object
      required: [id]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        value: {nullable: true}
    Change:
      type: object
      description: Has part and text, or running, or drop.
      required: [draft]
      properties:
        draft: {type: string, minLength: 1, description: "The draft's key, which is unique across runs."}
        part: {type: integer, minimum: 0, maximum: 9999}
        text: {type: string, description: "Appended to the part; of a tool_call, its arguments' JSON. Never split a surrogate pair."}
        type: {type: string, enum: [text, reasoning, tool_call, native], description: Comes with a part's first change.}
        name: {type: string, nullable: true}
        id: {type: string, nullable: true}
        running:
          type: object
          required: [type, name]
          properties:
            type: {type: string, enum: [tool, subgraph]}
            name: {type: string}
            id: {type: string, nullable: true}
            steps: {type: array, items: {type: object}, description: "Its newest calls, as of a subagent: each has name, args and status. Left out past 16 KiB."}
            progress: {description: What it last said of itself. Left out past 16 KiB.}
        drop: {type: boolean, description: "For a finished message, send it only after its checkpoint's 201."}
    Messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
    Message:
      type: object
      description: An entry of ui_chat_log. The writer chose the types of its own fields, and --show-field adds others.
      required: [thread_ts, parent_ts]
      additionalProperties: true
      properties:
        thread_ts: {type: string, description: The checkpoint that added it.}
        parent_ts: {type: string, nullable: true}
        alternative_count: {nullable: true, description: "On a user's message, the number of its branches."}
        message_id: {nullable: true}
        message_type: {nullable: true}
        message_sub_type: {nullable: true}
        content: {nullable: true}
        status: {nullable: true}
        tool_info: {nullable: true}
        timestamp: {nullable: true}
        correlation_id: {nullable: true}
        role: {nullable: true}
        additional_context: {nullable: true}
        component_name: {nullable: true}
        subsession_id: {nullable: true}
        chatfold: {nullable: true, description: "chatfold's own additions, such as parts, draft and edit."}
    TurnSettings:
      type: object
      required: [format]
      properties:
        format: {type: string, enum: [langchain.js, langchain.py, ai-sdk, ag-ui]}
        reasoning: {type: boolean}
        no_chat: {type: boolean, description: "Only the state is kept. Messages then come without their words, and no checkpoint has turn."}
        maps: {type: boolean, description: The server asks before it stores an entry.}
        guardrails: {type: object, additionalProperties: {type: boolean}}
        graph: {$ref: "#/components/schemas/Graph"}
        given:
          type: object
          description: The answers to all that earlier tries of this request were asked.
          properties:
            entries: {type: object, description: "By message_id: the entry to store, null to hide it, or false if mapping it failed."}
            messages: {type: object, description: "By id: the message, or null if the state lacks it."}
            tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
    Asked:
      type: object
      properties:
        ask:
          type: object
          description: Nothing was done. Send the request again, with the answer in given.
          properties:
            entries:
              type: array
              description: To be mapped. Each has its message, unless the request had that.
              items: {type: object, properties: {entry: {type: object, additionalProperties: true}, message: {type: object, additionalProperties: true}}}
            message: {type: string, description: The id of one to look up in the state.}
            tasks: {type: boolean, description: "Asks for the work that is stored past the state: pending writes, and subgraphs' checkpoints."}
            state: {type: string, description: The checkpoint that those two are about.}
            workflow: {type: integer, format: int64}
    Graph:
      type: object
      description: By node. One of over 1,000 nodes counts as not known.
      additionalProperties:
        type: object
        properties:
          to: {type: array, items: {type: string}}
          anywhere: {type: boolean, description: It has a conditional edge without a map.}
          kind: {type: string, enum: [model, tools, graph], description: "An agent's call of its model, a ToolNode, or a node that is its graph and nothing else."}
          own: {type: boolean, description: "A hook that is the application's, whatever its name."}
          off: {type: boolean, description: A hook that is set to leave replies alone.}
          wrappers: {type: object, description: "The middleware around a model's or a tool's call, by name: whether it is the application's, or null if that is not known."}
          graph: {type: object, description: The graph that it runs.}
    Plan:
      type: object
      description: The caller holds the run, and must end it.
      required: [do, from, newest]
      properties:
        do: {type: string, enum: [send, resume, continue, nothing, call], description: "The agent's input: messages, answers, none; it does not run; or input."}
        input: {type: object, additionalProperties: true, description: What a stateless agent's own client would have posted.}
        memo: {type: string, description: Goes with a stateless agent's first events.}
        from: {type: string, description: "The checkpoint to go on from, or empty to begin afresh."}
        newest: {type: string, description: "The adapter's greatest checkpoint. If that is not from, the run forks."}
        messages: {type: array, items: {type: object, additionalProperties: true}}
        saved: {type: boolean, description: "The action is accepted. If not, it is once a checkpoint has applied the input."}
        answers: {type: object, description: By the ids of interrupts.}
        closes: {type: boolean, description: "If steps are due at from, close that turn first."}
        follows_lost: {type: boolean}
        header:
          type: object
          nullable: true
          description: The checkpoint from without its values, or null if there is none. Absent unless it is the latest and has no pending writes.
        epoch: {type: integer, format: int64, description: The workflow's.}
    Told:
      type: object
      properties:
        message: {type: object, description: "In the format's own shape, with an id."}
        same: {type: string, description: "In its place: the id of one that is earlier in the request, in the order earlier, tail, tasks, messages."}
        changed: {type: boolean, description: The state held it before.}
        unnamed: {type: boolean, description: Its id is the adapter's.}
        draft: {type: string, description: The key of the draft that it began as.}
    Task:
      type: object
      description: One run of one node. They come in the order in which they ended.
      properties:
        path: {type: array, items: {type: string}, description: "The tasks that it runs in, and then itself, each as node:id."}
        step: {type: integer}
        open: {type: boolean, description: It has not finished.}
        messages: {type: array, items: {$ref: "#/components/schemas/Told"}, description: What it wrote that its graph did not hold.}
        tools:
          type: array
          description: Those that an open task has begun.
          items:
            type: object
            properties: {id: {type: string}, name: {type: string}, threw: {type: boolean}, returned: {type: boolean}, result: {$ref: "#/components/schemas/Told"}}
    Step:
      description: What a top-level checkpoint did to the agent's messages. The server makes the chat's blobs of it.
      allOf:
        - $ref: "#/components/schemas/TurnSettings"
        - type: object
          properties:
            time: {type: string}
            messages: {type: array, items: {$ref: "#/components/schemas/Told"}, description: "The new and the changed ones, in order."}
            removed: {type: array, items: {type: string}}
            kept: {type: integer, description: How many of the parent's are still there.}
            ran: {type: array, items: {type: string}, description: The nodes whose work it saves.}
            next: {type: array, items: {type: string}}
            seen: {type: array, items: {type: string}, description: The nodes that have ever run.}
            skipped: {type: boolean, description: It stands for steps that were not saved.}
            resumed: {type: boolean, description: Its nodes went on after an interrupt.}
            closes: {type: boolean, description: The steps that were due will never run.}
            first: {type: boolean, description: "The adapter read the parent, and did not write it."}
            watched: {type: boolean, description: tasks are all that have run since the parent.}
            tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
            earlier: {type: array, items: {$ref: "#/components/schemas/Told"}, description: "The last replies of a parent in mid-turn, if a saver of format 2 wrote that."}
            pending: {type: array, items: {type: string}, description: The nodes that were due there.}
            again: {type: string, description: "Random. Makes a stored checkpoint's chat anew, after its ancestors'."}
    Unfinished:
      description: The work after a run's last checkpoint.
      allOf:
        - $ref: "#/components/schemas/TurnSettings"
        - type: object
          required: [run]
          properties:
            run: {$ref: "#/components/schemas/Name"}
            at: {type: string, description: "That checkpoint, or the one that the run began from."}
            seen: {type: array, items: {type: string}}
            resumed: {type: boolean}
            tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
            drafts: {type: array, items: {$ref: "#/components/schemas/DraftUpdate"}, description: All events of the answers that were being generated.}
    DraftUpdate:
      type: object
      required: [draft]
      properties:
        draft: {type: string}
        events:
          type: array
          items: {nullable: true}
          description: Tokens, or the model's chunks as its provider sent them. A stateless agent's are all in one update, with null for one over 256 KiB.
        end: {type: boolean}
        running: {type: object}
        drop: {type: boolean}
    Write:
      type: object
      description: Needs checkpoint or compressed_checkpoint.
      required: [thread_ts, metadata]
      properties:
        thread_ts: {$ref: "#/components/schemas/Name"}
        parent_ts: {type: string, nullable: true, maxLength: 255}
        checkpoint_ns: {type: string, nullable: true, maxLength: 4096, description: A nested lineage. Such a checkpoint is never the latest.}
        current_thread: {type: integer, format: int64, nullable: true, default: 0, description: Names a run of checkpoints that starts with snapshots.}
        metadata: {type: object, additionalProperties: true}
        checkpoint: {type: object, nullable: true, additionalProperties: true, description: Not empty.}
        compressed_checkpoint: {$ref: "#/components/schemas/Packed"}
        epoch: {$ref: "#/components/schemas/ExpectedEpoch"}
        run: {$ref: "#/components/schemas/ExpectedRun"}
        turn: {$ref: "#/components/schemas/Step"}
        channel_keys:
          type: array
          nullable: true
          maxItems: 100
          items: {$ref: "#/components/schemas/Name"}
          description: The live channels. By default the keys of checkpoint.channel_values, and without those, all.
        channel_blobs:
          type: array
          nullable: true
          maxItems: 100
          items: {$ref: "#/components/schemas/Blob"}
          description: >-
            For a live channel without one, the server derives it from checkpoint.channel_values and the parent's state: none
            if the value is unchanged, a delta if it only grew, and else a snapshot.
    ExpectedEpoch: {type: integer, format: int64, nullable: true, description: "409 redacted, unless it is the workflow's epoch."}
    ExpectedRun: {type: string, nullable: true, maxLength: 255, description: "409 run_ended, unless it is the latest run and nobody has ended it."}
    Blob:
      type: object
      description: Has data or, with the write_type json, text.
      required: [channel, version, write_type, step_action]
      properties:
        channel: {$ref: "#/components/schemas/Name"}
        version: {oneOf: [{type: string, nullable: true, maxLength: 255}, {type: number}]}
        write_type:
          type: string
          enum: [json, splice, patch]
          description: >-
            The data of a splice inflates to a list of parts, which joined are the value. A string is literal JSON text.
            {path} is the value at those indexes and keys inside this channel's value at the parent checkpoint, and [] the
            whole. {path, count} is so many items or "key":value members from that one on, joined by commas. If the parent's
            value is incomplete or lacks a path, the reply is 409 no_base.
            The data of a patch is a Patch.
        step_action: {type: string, enum: [conversation, compaction], description: "A delta, or a snapshot."}
        data: {$ref: "#/components/schemas/Packed"}
        text: {type: string, description: "The value's JSON text. A small one is quicker to send so than to compress."}
        base:
          type: string
          nullable: true
          maxLength: 255
          description: For a splice, a checkpoint to refer to in place of the parent. Each path then begins with a channel's name.
        sha256: {$ref: "#/components/schemas/SpliceDigest"}
    SpliceDigest: {type: string, nullable: true, pattern: "^[0-9a-fA-F]{64}$", description: "409 no_base, unless the splice's joined text has this SHA-256."}
    SplicedWrite:
      type: object
      description: >-
        A pending write whose data is the joined text of a splice, as in a Blob. Each path begins with the name of a
        channel of the batch's base. It reads back as a PendingWrite.
      required: [task, idx, channel, write_type, splice]
      properties:
        task: {$ref: "#/components/schemas/Name"}
        idx: {type: integer, format: int64}
        channel: {$ref: "#/components/schemas/Name"}
        write_type: {$ref: "#/components/schemas/Name"}
        splice: {$ref: "#/components/schemas/Packed"}
        sha256: {$ref: "#/components/schemas/SpliceDigest"}
    Patch:
      type: string
      format: byte
      description: |
        How an export writes a text that repeats earlier ones. Base64 of zlib of one line of JSON, and then the text's new
        bytes. That line has:

        - sources: blobs as {thread_ts, channel, version, step_action}, and pending writes as {thread_ts, task, idx}. They are
          stored ones, or earlier blobs of the same write. An empty version and an idx of 0 are left out. A pending write
          stands for its data as a JSON string with the quotes or, with content true, for what that string says.
        - copies: each is [new bytes before it, index of its source, offset there, length], in bytes. The other new bytes come last.
        - crc32: of the joined bytes, as zlib computes it.
        - quoting: if present, the joined bytes are the content of a JSON string. It is 1, plus 2 to escape all beyond ASCII,
          4 for HTML's characters and 8 for the slash.

        409 no_base if a source is missing or differs, unless the workflow has this blob or pending write already.
    PatchedWrite:
      type: object
      description: A pending write whose data, as a JSON string, is the text of a patch. It reads back as a PendingWrite.
      required: [task, idx, channel, write_type, patch]
      properties:
        task: {$ref: "#/components/schemas/Name"}
        idx: {type: integer, format: int64}
        channel: {$ref: "#/components/schemas/Name"}
        write_type: {$ref: "#/components/schemas/Name"}
        patch: {$ref: "#/components/schemas/Patch"}
    PendingWrite:
      type: object
      required: [task, idx, channel, write_type, data]
      properties:
        task: {$ref: "#/components/schemas/Name"}
        idx: {type: integer, format: int64}
        channel: {$ref: "#/components/schemas/Name"}
        write_type: {$ref: "#/components/schemas/Name"}
        data: {type: string, description: Opaque text.}
    Checkpoint:
      type: object
      description: Has checkpoint or, under accept_compressed, compressed_checkpoint.
      required: [id, thread_ts, parent_ts, checkpoint_ns, current_thread, metadata, checkpoint_writes]
      properties:
        id: {type: integer, format: int64, description: Unique within the workflow.}
        epoch: {type: integer, format: int64, description: The workflow's. A redaction raises it.}
        incomplete: {type: boolean, description: Present and true if a missing ancestor makes the state wrong.}
        thread_ts: {type: string}
        parent_ts: {type: string, nullable: true}
        checkpoint_ns: {type: string, nullable: true}
        current_thread: {type: integer, format: int64}
        metadata: {type: object, additionalProperties: true}
        checkpoint_writes:
          type: array
          description: In the order of first arrival.
          items:
            allOf:
              - $ref: "#/components/schemas/PendingWrite"
              - type: object
                required: [id, thread_ts]
                properties:
                  id: {type: integer, format: int64}
                  thread_ts: {type: string}
        checkpoint:
          type: object
          required: [channel_values]
          additionalProperties: true
          properties:
            channel_values: {type: object, additionalProperties: true}
        compressed_checkpoint: {$ref: "#/components/schemas/Packed"}

    # The messages of the sockets.
    ChatRequest:
      type: object
      description: The first has the type subscribe. Later, fold changes who folds, and token replaces the token before it expires.
      required: [type]
      properties:
        type: {type: string, enum: [subscribe, fold, token]}
        token: {type: string}
        cursor: {type: object, nullable: true, description: That of the last update applied. A malformed one counts as none.}
        fold:
          type: string
          enum: [client, server]
          default: server
          description: >-
            server gets only steps. client gets blobs, but steps for a snapshot over 64 KiB, for a backlog of over 64 blobs or
            512 KiB, and for a snapshot with an entry that has no id, since the view may hide what tells two such apart.
        fold_version: {type: integer, description: "That of the client's module. With another than the server's, it gets only steps."}
        channels: {type: array, maxItems: 100, items: {type: string}, description: "Those of the latest state to follow, with * for all that readers get. Never ui_chat_log."}
        features: {type: array, items: {type: string}, description: runs asks for messages of the type run.}
    Update:
      type: object
      description: >-
        A long one is split between items, about every 512 KiB. keep is in the first part, and the fields after items in the
        last. Apply the parts together or not at all.
      required: [type]
      properties:
        type: {type: string, enum: [update]}
        more: {type: boolean, description: In all parts but the last.}
        keep: {type: integer, description: "Cut the history to so many steps. With fewer, subscribe anew without a cursor."}
        items:
          type: array
          description: One step each. One with value is a blob to fold, and one with entries a step. Both have been through the view.
          items:
            type: object
            properties:
              blob_id: {type: integer, format: int64}
              thread_ts: {type: string}
              parent_ts: {type: string, nullable: true}
              step_action: {type: string, enum: [conversation, compaction]}
              value: {type: array, nullable: true, items: {type: object}, description: Null for a value that is not a list.}
              entries: {$ref: "#/components/schemas/Messages"}
              clears: {type: boolean}
              edits:
                type: array
                description: Put each entry at its index, in order. An index counts the messages that show before the step.
                items: {type: object, properties: {index: {type: integer}, entry: {$ref: "#/components/schemas/Message"}}}
        features: {type: array, items: {type: string}, description: "In the first update: what this server has, such as edits, runs, attempts, attachments and owners."}
        alternatives: {type: object, additionalProperties: {type: integer}, description: "The counts above 0, by thread_ts. Sent at first and on a change."}
        feedback: {type: array, items: {$ref: "#/components/schemas/Feedback"}, description: "All of the chat's. Sent at first if there has been any, and on a change."}
        channel_values: {type: object, description: Of the channels asked for. Sent at first and on a change.}
        incomplete: {$ref: "#/components/schemas/Incomplete"}
        epoch: {type: integer, description: Left out until the chat has been redacted.}
        cursor: {type: object, nullable: true, description: Store it with the steps. Null while there is no checkpoint.}
    RunMessage:
      type: object
      description: >-
        The first comes after the first update. Apply these and updates in the order in which they come: the history is brought
        up to date before a draft is dropped or a run ends.
      required: [type]
      properties:
        type: {type: string, enum: [run]}
        run: {type: object, nullable: true, allOf: [{$ref: "#/components/schemas/Run"}], description: Sent at first and on a change.}
        whole: {type: boolean, description: Forget all drafts first. Sent at first and for each new run.}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
    ListRequest:
      type: object
      description: >-
        The first has the type subscribe. Later, show changes search, q and count, titles names the chats whose titles to follow,
        and token replaces the token.
      required: [type]
      properties:
        type: {type: string, enum: [subscribe, show, titles, token]}
        token: {type: string}
        owner: {type: string, description: With the service token.}
        search: {type: string, maxLength: 1000}
        q: {type: string, maxLength: 1000, description: As in listWorkflows.}
        count: {type: integer, description: Hold at least so many rows.}
        only_archived: {type: boolean, description: "Without it, archived chats are listed as in listWorkflows."}
        titles_only: {type: boolean, description: "Lists nothing, so that a reader token will do."}
        workflows: {type: array, maxItems: 500, items: {type: integer, format: int64}, description: In place of those named before.}
    ListMessage:
      type: object
      description: >-
        One of the type list changes the rows. One of the type titles has rows and gone as in getTitles, each once and then on
        a change, so that a client learns of a chat that was renamed, redacted or deleted while it was away.
      required: [type, rows]
      properties:
        type: {type: string, enum: [list, titles]}
        reset: {type: boolean, description: Drop all rows first.}
        rows: {type: array, items: {type: object}, description: "Brief rows, to put in by id."}
        more: {type: boolean, description: "Past 20 rows, the earlier ones come in messages with only this and rows."}
        removed: {type: array, items: {type: integer, format: int64}}
        gone: {type: array, items: {type: integer, format: int64}}
        has_more: {type: boolean}
        search: {type: string, description: "With count, says which request is answered."}
        q: {type: string, description: "Likewise, unless it is empty."}
        only_archived: {type: boolean, description: Present if the request had it.}
        count: {type: integer}
