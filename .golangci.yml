version: "2"

run:
  build-tags: [e2e]

formatters:
  enable: [gofmt]

linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, intrange, nolintlint, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Entry points make a scope from the process. So do tests and their tools.
      - linters: [forbidigo]
        path: ^(client\.go|rpc/serve\.go|cmd/[\w-]+/\w+\.go|cmd/harness/internal/eval/|transport/|conformance/|examples/|bench/|e2e/|internal/(scope|proc/keeper|proc/sandbox/warden|testbed)/)|_test\.go$
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.(Environ|Getenv|LookupEnv|ExpandEnv|User(Home|Config|Cache)Dir|Getwd)|syscall\.(Environ|Getenv)|exec\.LookPath|proc\.Environ|scope\.FromProcess)$
          msg: below the entry points, take the home, the folder and the environment from a scope.Scope
    # Each rule is one floor of docs/ARCHITECTURE.md, and lists what of ours it may import.
    depguard:
      rules:
        a-new-package-needs-a-floor:
          list-mode: strict
          files:
            - "$all"
            - "!$test"
            - "!${base-path}/*.go"
            - "!${base-path}/{agents,bench,chat,cmd,conformance,examples,protocol,ratelimit,rpc,sessions,transport}/**"
            - "!${base-path}/internal/{front,git,host,loop,proc,scope,settings,store,testbed,text,version}/**"
          allow: [give/this/package/a/floor]
        protocol:
          list-mode: strict
          files: ["${base-path}/{protocol,ratelimit,internal/version}/**", "!$test"]
          allow: [$gostd, golang.org/x/time/rate]
        text:
          list-mode: lax
          files: ["${base-path}/internal/text/**", "!$test"]
          deny: &ours
            - pkg: github.com/harnessd/harness
              desc: imports point down the floors of docs/ARCHITECTURE.md
          allow: [github.com/harnessd/harness/internal/text/]
        proc:
          list-mode: lax
          files: ["${base-path}/{internal/proc,transport}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/text/
        scope:
          list-mode: lax
          files: ["${base-path}/internal/scope/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/internal/proc
        git:
          list-mode: lax
          files: ["${base-path}/internal/git/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/text/
        settings:
          list-mode: lax
          files: ["${base-path}/internal/settings/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/internal/settings
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol
        store:
          list-mode: lax
          files: ["${base-path}/internal/store/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/internal/store/
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol
        chat:
          list-mode: lax
          files: ["${base-path}/chat/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/chat/
            - github.com/harnessd/harness/internal/settings/catalog
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/internal/version
            - github.com/harnessd/harness/protocol
        agent-interface:
          list-mode: lax
          files: ["${base-path}/agents/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/protocol
        agents:
          list-mode: lax
          files: ["${base-path}/agents/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/agents
            - github.com/harnessd/harness/chat
            - github.com/harnessd/harness/transport/
            - github.com/harnessd/harness/internal/settings
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol
        sessions:
          list-mode: lax
          files: ["${base-path}/sessions/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/agents$
            - github.com/harnessd/harness/internal/store/
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol
        loop:
          list-mode: lax
          files: ["${base-path}/internal/loop/**", "!$test"]
          deny: *ours
          allow:
            - github.com/harnessd/harness/internal/loop
            - github.com/harnessd/harness/sessions
            - github.com/harnessd/harness/agents$
            - github.com/harnessd/harness/internal/store/
            - github.com/harnessd/harness/internal/settings
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol
        # The doctor tries agents on the testbed's scripted model.
        host:
          list-mode: lax
          files: ["${base-path}/internal/host/**", "!$test"]
          deny:
            - pkg: github.com/harnessd/harness
            - pkg: charm.land/bubbletea
            - pkg: charm.land/lipgloss
            - pkg: charm.land/glamour
          allow:
            - github.com/harnessd/harness/internal/host/
            - github.com/harnessd/harness/internal/testbed$
            - github.com/harnessd/harness/internal/testbed/modelserver
            - github.com/harnessd/harness/sessions
            - github.com/harnessd/harness/agents
            - github.com/harnessd/harness/chat
            - github.com/harnessd/harness/internal/loop
            - github.com/harnessd/harness/internal/store/
            - github.com/harnessd/harness/internal/settings
            - github.com/harnessd/harness/internal/version
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol
        fronts:
          list-mode: lax
          files: ["${base-path}/{internal/front,rpc,cmd/harnessd}/**", "${base-path}/*.go", "!$test"]
          deny:
            - pkg: github.com/harnessd/harness
            - pkg: charm.land/bubbletea
            - pkg: charm.land/lipgloss
            - pkg: charm.land/glamour
          allow:
            - github.com/harnessd/harness/internal/front/
            - github.com/harnessd/harness/internal/host/
            - github.com/harnessd/harness/rpc
            - github.com/harnessd/harness/ratelimit
            - github.com/harnessd/harness/sessions
            - github.com/harnessd/harness/agents
            - github.com/harnessd/harness/chat
            - github.com/harnessd/harness/internal/loop
            - github.com/harnessd/harness/internal/store/
            - github.com/harnessd/harness/internal/settings
            - github.com/harnessd/harness/internal/version
            - github.com/harnessd/harness/internal/git
            - github.com/harnessd/harness/internal/proc
            - github.com/harnessd/harness/internal/scope
            - github.com/harnessd/harness/internal/text/
            - github.com/harnessd/harness/protocol

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
