package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/harnessd/harness/agents/builtin"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/configure"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/redact"
)

// mostChecks is how many servers are tried at once.
const mostChecks = 8

func mcpCommand(a *app) *cobra.Command {
	return family("mcp", "List, add and remove the built-in agent's MCP servers",
		a.jsonFlag(&cobra.Command{
			Use: "list", Short: "Connect to each server, and say which work", Args: noArgs, Aliases: []string{"ls"},
			RunE: func(*cobra.Command, []string) error { return a.listServers() },
		}),
		addServerCommand(a), removeServerCommand(a))
}

// A listedServer is an MCP server with no secret in it.
type listedServer struct {
	Name    string `json:"name"`
	File    string `json:"file"`
	URL     string `json:"url,omitempty"`
	Command string `json:"command,omitempty"`
	Args    []any  `json:"args,omitempty"`
	Works   bool   `json:"works"`
	Tools   int    `json:"tools"`
	Error   string `json:"error,omitempty"`
}

func (a *app) servers() (servers []listedServer, err error) {
	resolved := a.resolve()
	s, err := resolved.User()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.MCPServers)) {
		values, err := configure.List(resolved, configure.ServerKey(name))
		if err != nil {
			return nil, err
		}
		server := listedServer{Name: name}
		for _, value := range values {
			server.File = value.Files[0]
			switch tomlfile.ParseKey(value.Key)[2] {
			case "url":
				server.URL = value.Text()
			case "command":
				server.Command = value.Text()
			case "args":
				server.Args, _ = value.Value.([]any)
			}
		}
		servers = append(servers, server)
	}
	box, err := a.serversSandbox(s)
	if err != nil {
		return nil, err
	}
	if box != nil {
		defer box.Close()
	}
	var checks errgroup.Group
	checks.SetLimit(mostChecks)
	for i := range servers {
		checks.Go(func() error {
			a.checkServer(s, box, &servers[i])
			return a.ctx.Err()
		})
	}
	return servers, checks.Wait()
}

// serversSandbox returns nil if the sandbox is off. A server's command may be a script that a confined agent has rewritten.
func (a *app) serversSandbox(s *settings.Settings) (*sandbox.Box, error) {
	policy := a.sandboxPolicy(s)
	if len(s.MCPServers) == 0 || policy == nil {
		return nil, nil
	}
	policy.Dir, policy.Agent, policy.Notify = a.dir, sandbox.Builtin, a.warn
	return sandbox.Open(git.Find(a.dir).With(a.scope.Env, 0).Guard(*policy))
}

// checkServer tries a server as the built-in agent would. One that an untrusted project names is not in the settings, so it is never started.
func (a *app) checkServer(s *settings.Settings, box *sandbox.Box, listed *listedServer) {
	set := s.MCPServers[listed.Name]
	server, err := set.Expand(listed.Name, a.scope.Env), set.Check()
	env := proc.Unsetenv(a.scope.Env, s.KeyVariables()...)
	if box != nil {
		env = box.WithoutSecrets(box.Env(env))
		if address, unparsed := url.Parse(server.URL); unparsed == nil && server.URL != "" {
			err = cmp.Or(err, box.CheckURL(address))
		}
	}
	if err == nil {
		listed.Tools, err = builtin.CheckMCPServer(a.ctx, server, a.dir, env)
	}
	listed.Works = err == nil
	if listed.Works {
		return
	}
	// A server that fails often repeats what it was given.
	secrets := redact.FromEnv(a.scope.Env).With(slices.Collect(maps.Values(server.Env))...)
	for _, header := range server.Headers {
		secrets = secrets.With(strings.Fields(header)...)
	}
	for i, shown := range listed.Args {
		if shown != any(server.Args[i]) {
			secrets = secrets.With(server.Args[i])
		}
	}
	listed.Error = configure.Mask(secrets.String(err.Error()))
}

func (a *app) listServers() error {
	servers, err := a.servers()
	switch {
	case err != nil:
		return err
	case a.asJSON:
		return printList(a, "servers", servers)
	case len(servers) == 0:
		a.println("There is no MCP server. Add one with harness mcp add NAME -- COMMAND.")
		return nil
	}
	table := a.table("NAME,FROM,STATUS,SERVER")
	for _, server := range servers {
		status := "fails"
		if server.Works {
			status = "works, " + show.Plural(server.Tools, "tool")
		}
		table.Add(server.Name, show.Path(a.dir, server.File), status, fmt.Sprintln(append([]any{cmp.Or(server.URL, server.Command)}, server.Args...)...))
	}
	a.print(table.String())
	for _, server := range servers {
		if !server.Works {
			a.warn(server.Name + ": " + server.Error)
		}
	}
	return nil
}

func addServerCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME (URL | -- COMMAND [ARG...])", Short: "Add a server", Args: arguments(2, -1),
		Example: `  harness mcp add files -- npx -y @modelcontextprotocol/server-filesystem .
  harness mcp add docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'`,
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; if it is the server's own, put -- before the command", err)
	})
	place := a.placeFlag(cmd)
	env := cmd.Flags().StringArrayP("env", "e", nil, "a `NAME=value` for the command")
	headers := cmd.Flags().StringArrayP("header", "H", nil, "a `Name: value` to send to the URL")
	force := cmd.Flags().Bool("force", false, "replace a server of that name")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name := args[0]
		server, err := describeServer(args[1:], *env, *headers)
		if err != nil {
			return err
		}
		if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			return misuse("%q can't name a server: use letters, digits, - and _", name)
		}
		s, err := settings.Resolve(a.scope).User()
		if err != nil {
			return err
		}
		if _, taken := s.MCPServers[name]; taken && !*force {
			return misuse("there is already a server %s: add --force to replace it", name)
		}
		if err := place().AddServer(name, server); err != nil {
			return err
		}
		a.printf("Added %s to %s.", name, show.Path(a.dir, place().File(configure.ServerKey(name))))
		_, err = a.resolve().User() // which warns if the project is not trusted
		return err
	}
	return cmd
}

func describeServer(words, env, headers []string) (server settings.MCPServer, err error) {
	if address, _ := url.Parse(words[0]); address == nil || address.Scheme != "http" && address.Scheme != "https" {
		if host, _, hasColon := strings.Cut(words[0], ":"); hasColon && len(host) > 1 && !strings.ContainsAny(host, `/\$`) { // one letter is a drive's
			return server, misuse("a server's address must begin with http:// or https://")
		}
		if len(headers) > 0 {
			return server, misuse("--header is for a URL, and this is a command")
		}
		server.Command, server.Args = words[0], words[1:]
		server.Env, err = pairs("--env", env, "=")
		return server, err
	}
	if len(words) > 1 || len(env) > 0 {
		return server, misuse("a URL takes no arguments and no --env")
	}
	server.URL = words[0]
	server.Headers, err = pairs("--header", headers, ":")
	return server, err
}

func pairs(flag string, entries []string, separator string) (map[string]string, error) {
	values := map[string]string{}
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, separator)
		if !ok || name == "" {
			return nil, misuse("%s takes NAME%sVALUE", flag, separator) // the entry itself may be a secret
		}
		values[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return values, nil
}

func removeServerCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a server", Args: arguments(1, 1), Aliases: []string{"rm"}, SuggestFor: []string{"delete"}}
	place := a.placeFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		file, err := place().RemoveServer(args[0])
		if err != nil {
			return err
		}
		if file == "" {
			return misuse("there is no server %q: harness mcp list names them", args[0])
		}
		a.printf("Removed %s from %s.", args[0], show.Path(a.dir, file))
		return nil
	}
	return cmd
}
