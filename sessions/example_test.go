package sessions_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/text"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// A program with one agent of its own choosing: it takes a turn, and then reads what is stored.
func Example() {
	home, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)
	project, err := os.MkdirTemp(home, "project")
	if err != nil {
		log.Fatal(err)
	}

	echo := text.New(agents.Runner{Name: "echo", Argv: []string{"echo", "You said:"}})
	manager := sessions.NewManager(sessions.Options{
		Home: home, Dir: project, Env: os.Environ(),
		Agent: func(string, string) (agents.Agent, error) { return echo, nil },
	})
	defer manager.Close()

	session, err := manager.Open(context.Background(), protocol.OpenParams{})
	if err != nil {
		log.Fatal(err)
	}
	take, err := session.Prompt(protocol.StepParams{Prompt: new("hello")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(take().Text)

	stored, err := manager.List(project)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored[0].Title, stored[0].Agent, stored[0].State)
	// Output:
	// You said: hello
	// hello echo idle
}
