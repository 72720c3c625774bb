package forge

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/pattern"
)

// A Place is a repository on a forge, and the clone from which it is reached.
type Place struct {
	Kind    string
	Project string // such as owner/name

	address *url.URL // of the forge itself
	repo    *git.Repo
	env     []string
}

// Find works out from a git remote where the project's forge is. It asks that nothing.
func Find(ctx context.Context, repo *git.Repo, settings config.Forge, env []string) (Place, error) {
	if repo == nil {
		return Place{}, errors.New("the project is in no git repository, so it has no forge")
	}
	p, remote := Place{Kind: settings.Kind, repo: repo, env: env}, settings.Remote
	for _, address := range repo.RemoteAddresses(remote) {
		if p.address == nil {
			p.address, p.Project = parseRemote(address)
		}
	}
	if p.address == nil {
		return p, fmt.Errorf("the git remote %.80q is missing, or is not on a forge; add it with `git remote add`, or name another in forge.remote", remote)
	}
	if p.address.Scheme == "ssh" {
		p.address = &url.URL{Scheme: "https", Host: p.behindAlias(ctx, p.address.Hostname())}
	}
	if p.Kind = cmp.Or(p.Kind, p.guessKind()); p.Kind == "" {
		return p, fmt.Errorf("its name does not say which forge %s is; set forge.kind in ralph.toml to github, gitlab or gitea", p.address.Host)
	}
	return p, nil
}

// scpLike is git's short form of an ssh address, as in git@host:owner/name.
var scpLike = pattern.New(`^(?:[^@/]+@)?([^:/\\]{2,}):/?([^/].*)$`)

// parseRemote gives no address for a folder. It drops any password.
func parseRemote(remote string) (address *url.URL, project string) {
	if parts := scpLike().FindStringSubmatch(remote); parts != nil {
		remote = "ssh://" + parts[1] + "/" + parts[2]
	}
	parsed, err := url.Parse(remote)
	if err != nil || parsed.Hostname() == "" || strings.HasPrefix(parsed.Host, "-") {
		return nil, ""
	}
	if project = strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git"); !strings.Contains(project, "/") {
		return nil, ""
	}
	if !strings.HasPrefix(parsed.Scheme, "http") {
		parsed.Scheme = "ssh"
	}
	return &url.URL{Scheme: parsed.Scheme, Host: parsed.Host}, project
}

// behindAlias returns the web server for a host of ssh's, whose settings may give it a name such as github-work.
func (p Place) behindAlias(ctx context.Context, host string) string {
	out, _ := proc.Output(ctx, proc.Command{Argv: []string{"ssh", "-G", host}, Dir: p.repo.Root, Env: p.env}, nil) // without ssh there is no alias
	for line := range strings.Lines(string(out)) {
		name, found := strings.CutPrefix(strings.TrimSpace(line), "hostname ")
		if public := strings.TrimPrefix(strings.TrimPrefix(name, "ssh."), "altssh."); public == "github.com" || public == "gitlab.com" {
			return public
		}
		if found && !strings.Contains(host, ".") {
			return name
		}
	}
	return host
}

func (p Place) guessKind() string {
	host := strings.ToLower(p.address.Hostname())
	switch {
	case p.namedGitea() != "", strings.Contains(host, "gitea"):
		return config.ForgeGitea
	case strings.Contains(host, "github"):
		return config.ForgeGitHub
	case strings.Contains(host, "gitlab"):
		return config.ForgeGitLab
	}
	return ""
}

// namedGitea returns GITEA_INSTANCE_URL if that is the remote's host.
func (p Place) namedGitea() string {
	named := strings.TrimRight(proc.Getenv(p.env, "GITEA_INSTANCE_URL"), "/")
	if parsed, err := url.Parse(named); err != nil || !strings.EqualFold(parsed.Hostname(), p.address.Hostname()) {
		return ""
	}
	return named
}

// Open returns the place's pull requests.
func (p Place) Open() Forge {
	switch p.Kind {
	case config.ForgeGitLab:
		glab := cli{"glab", p.address.Hostname(), p.repo.Root, p.env}
		return gitlab{API{"GitLab", "projects" + pathOf(p.Project), "run `glab auth login`", glab.request}}
	case config.ForgeGitea:
		return gitea{hub{p.Gitea("")}}
	}
	return github{hub{GitHub(p.address.Hostname(), p.Project, p.repo.Root, p.env)}}
}

// GitHub returns the API of a project, through gh. With no host it is the one that gh would choose in dir.
func GitHub(host, project, dir string, env []string) API {
	return API{"GitHub", "repos/" + project, "run `gh auth login`", cli{"gh", host, dir, env}.request}
}

// Gitea returns the API of a project on the place's server, or of the place's own if none is named.
func (p Place) Gitea(project string) API {
	folder, name := path.Split(p.Project)
	prefix, owner := path.Split(strings.TrimSuffix(folder, "/")) // the server may be below a path of its own
	address := cmp.Or(p.namedGitea(), strings.TrimSuffix(p.address.String()+"/"+prefix, "/"))
	var once sync.Once
	var authorization string
	gitea := server{address, func(ctx context.Context) string {
		once.Do(func() { authorization = p.giteaLogin(ctx, address) })
		return authorization
	}}
	login := "log in with `tea login add`, or set GITEA_TOKEN and GITEA_INSTANCE_URL=" + address
	return API{"Gitea", "repos/" + cmp.Or(project, url.PathEscape(owner)+pathOf(name)), login, gitea.request}
}

// giteaLogin looks for a login that belongs to this server: in the environment, in tea, and then in git's credential helpers.
func (p Place) giteaLogin(ctx context.Context, address string) string {
	if token := proc.Getenv(p.env, "GITEA_TOKEN"); token != "" && p.namedGitea() != "" {
		return "token " + token
	}
	env := proc.Setenv(p.env, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	parsed, _ := url.Parse(address) // it was made from one
	question := fmt.Appendf(nil, "protocol=%s\nhost=%s\n\n", parsed.Scheme, parsed.Host)
	for _, helper := range [][]string{{"tea", "login", "helper", "get"}, {"git", "credential", "fill"}} {
		out, _ := proc.Output(ctx, proc.Command{Argv: helper, Dir: p.repo.Root, Env: env}, question) // it may be missing, or know no login
		answer := map[string]string{}
		for line := range strings.Lines(string(out)) {
			key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
			answer[key] = value
		}
		if answer["password"] != "" {
			return "Basic " + base64.StdEncoding.EncodeToString([]byte(answer["username"]+":"+answer["password"]))
		}
	}
	return ""
}
