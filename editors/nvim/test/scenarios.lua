-- Drives the plugin as a user would. e2e/nvim_test.go sets up the project and the model, and names a scenario.
local user = dofile(vim.fs.dirname(arg[0]) .. "/user.lua")
local await, expect, expect_note, read = user.await, user.expect, user.expect_note, user.read

local scenarios = {}

function scenarios.conversation()
  vim.cmd("edit greet.js | 1Harness ask Explain this.")
  expect("> Explain this.\n\nIt greets <b>whoever</b>")
  expect("— Finished · $")

  vim.cmd("Harness ask Trim the name before greeting.")
  expect("**Allow this?**")
  vim.cmd("wincmd l")
  for _, key in ipairs({ "a", "A" }) do
    vim.fn.feedkeys(key .. "yes, but say why\r", "tx")
    expect_note("nothing was allowed")
  end
  vim.fn.feedkeys("ay\r", "tx")
  expect("**Allow this?**")
  vim.cmd("Harness deny it is slow")
  expect("_Denied._")
  expect("— Finished · 1 file(s) changed")
  assert(read("greet.js"):find("trim", 1, true), "the edit was allowed")

  vim.cmd("Harness diff")
  await(function()
    return vim.bo.filetype == "diff" and vim.fn.search("^+.*trim") > 0
  end, "the diff")
  local function buffer_has_edit()
    return vim.fn.getbufoneline("greet.js", 3):find("trim", 1, true) ~= nil
  end
  await(buffer_has_edit, "the edit in the file's buffer")
  vim.cmd("Harness undo")
  expect("Undid the changes to 1 file(s)")
  assert(not read("greet.js"):find("trim", 1, true) and not buffer_has_edit(), "the edit was undone")
  vim.cmd("Harness redo")
  expect("Redid the changes to 1 file(s)")
  assert(read("greet.js"):find("trim", 1, true), "the edit was put back")

  user.will_choose("Welsh")
  for _, reply in ipairs({ "answer", "answer Cornish", "deny" }) do
    vim.cmd("Harness ask Ask me which language.")
    expect("**Which language?** `:Harness answer`\n- French: Spoken in France\n- Welsh: Spoken in Wales")
    vim.cmd("Harness " .. reply)
    expect(reply == "deny" and "_Declined to answer._" or "_Answered._")
    expect("— Finished")
  end

  vim.ui.input = function(_, confirm)
    confirm("Take your time.")
  end
  vim.cmd("Harness ask")
  expect("Still thinking")
  vim.cmd("Harness stop")
  expect("— Stopped")
end

function scenarios.steering()
  vim.cmd("Harness ask Wait for my word.")
  expect("**Allow this?**")
  vim.cmd("Harness allow")
  user.await_file("waiting")
  vim.cmd("Harness ask Turn left.")
  expect("_Allowed._\n\n> Turn left.")
  vim.fn.writefile({}, "word")
  expect("I turned left.\n\n— Finished")
  assert(select(2, user.shown():gsub("— Finished", "")) == 1, "it was all one turn")

  vim.cmd("Harness ask Check it twice.")
  expect("**Allow this?**")
  vim.cmd("Harness always")
  expect("It passed twice.")
end

function scenarios.choices()
  vim.cmd("Harness agent claude haiku")
  vim.cmd("Harness mode accept_edits")
  vim.cmd("Harness ask Trim the name before greeting.")
  expect("**Allow this?** `:Harness allow`, `always` or `deny`")
  expect("\n    node check.js\n    Always allows this exact command")
  assert(read("greet.js"):find("trim", 1, true), "the edit needed no approval")
  vim.cmd("Harness allow")
  expect("— Finished")
  vim.cmd("Harness mode unattended")
  expect("The mode is unattended")
  vim.cmd("Harness ask Check it twice.")
  expect("It passed twice.\n\n— Finished")
  vim.cmd("Harness diff")
  expect("That turn changed no files")

  vim.cmd("Harness clear")
  local chosen
  vim.ui.select = function(names, _, choose)
    chosen = vim.list_contains(names, "shell") and not vim.list_contains(names, "bob")
    choose("shell")
  end
  vim.cmd("Harness agent")
  await(function()
    return chosen
  end, "the installed agents")
  vim.cmd("Harness ask touch made")
  expect("— Finished · 1 file(s) changed")
  vim.cmd("Harness clear")
  vim.cmd("Harness undo")
  expect("Undid the changes to 1 file(s)")
  vim.cmd("Harness undo made")
  expect("already undone")

  -- The first conversation is put away while it is still opening.
  vim.cmd("Harness ask sleep 600")
  vim.cmd("Harness clear")
  expect("— Stopped")
end

function scenarios.unsent()
  vim.cmd("Harness agent nobody")
  vim.cmd("Harness ask My long question")
  expect("_Not sent:_\n> My long question")
  expect_note("nobody")

  vim.cmd("Harness agent shell")
  vim.cmd("Harness ask touch waiting; until test -e word; do sleep 0.1; done")
  user.await_file("waiting")
  vim.cmd("Harness ask echo $((6 * 7))")
  expect("_Goes after this turn:_\n> echo")
  vim.fn.writefile({}, "word")
  expect("42")
end

-- Sub-agents can ask at once. The events are made here, as a model can't make an agent do that reliably.
function scenarios.requests()
  local project = require("harness.internal.project").new(vim.fn.getcwd(), {})
  project:receive({ type = "permission_requested", permissionId = "a", command = "first" })
  project:receive({ type = "permission_requested", permissionId = "b", title = "Fetch", name = "fetch", input = { to = "x" } })
  assert(vim.endswith(user.shown(), "first") and project.requests[1].permissionId == "a", user.shown())
  project:receive({ type = "permission_resolved", permissionId = "a", decision = "deny" })
  expect("_Denied._")
  expect('Fetch\n    fetch {"to":"x"}')
  project:receive({ type = "permission_resolved", permissionId = "b", decision = "deny" })
  project:receive({
    type = "permission_requested",
    permissionId = "c",
    command = "make",
    unsandboxed = true,
    reason = "It needs\nthe network.",
    always = "this exact command",
  })
  expect("Allow this outside the sandbox?")
  expect("reason: It needs the network.\n    make\n    Always allows this exact command")
  project:receive({ type = "permission_resolved", permissionId = "c", decision = "deny" })
  project:receive({ type = "message_returned", text = "Too late." })
  expect("never reached the model:_\n\n    Too late.")
  project:receive({ type = "iteration_finished", status = "succeeded", costUsd = 1e-7 })
  expect("— Finished · $0.0001")
  project:receive({ type = "error", message = "The disk is full." })
  expect("The disk is full.")
end

function scenarios.autocommand()
  local numbers = {}
  vim.api.nvim_create_autocmd("User", {
    pattern = "HarnessEvent",
    callback = function(fired)
      table.insert(numbers, fired.data.seq or -1)
      error("a mistake of the user's")
    end,
  })
  vim.cmd("Harness agent shell")
  vim.cmd("Harness ask echo $((6 * 7))")
  expect("42")
  expect("— Finished")
  assert(vim.deep_equal(numbers, vim.list_extend({ -1 }, vim.fn.range(1, #numbers - 1))), vim.inspect(numbers))
  while #user.notes > 0 do
    expect_note("a mistake of the user's")
  end
end

function scenarios.crash()
  vim.cmd("Harness ask Take your time.")
  expect("Still thinking")
  user.crash()
  expect_note("harnessd ended")
  vim.cmd("Harness ask Explain this.")
  expect("— Stopped by a crash")
  expect("It greets")
end

function scenarios.review()
  vim.cmd("Harness step")
  expect("— Task not done: the agent has a question: In which language?")
  vim.cmd("Harness tasks")
  expect("1. [waiting] Add a farewell (In which language?)")
  vim.cmd("Harness unblock 1 In Welsh, please.")
  expect("1. [open]")
  vim.cmd("Harness step")
  expect("— Task done · needs review")
  expect("- nothing was changed but the task's tick")
  vim.cmd("Harness tasks")
  expect("1. [done] Add a farewell (needs review)")
end

function scenarios.tasks()
  vim.cmd("Harness step 2")
  expect("## Task 2: Greet in French")
  expect("— Task not done")
  vim.cmd("Harness tasks")
  expect("2. [blocked]")
  local list = vim.fn.readfile(".ralph/PRD.md")
  vim.fn.writefile(vim.split((read(".ralph/PRD.md"):gsub("in French", "in Welsh")), "\n"), ".ralph/PRD.md")
  vim.cmd("Harness unblock 2")
  expect_note("Greet in Welsh")
  vim.fn.writefile(list, ".ralph/PRD.md")
  vim.cmd("Harness unblock 2")
  expect("2. [open]")

  vim.cmd("Harness run 1")
  expect("## Task 1")
  expect("# Run ended: max_iterations")
  vim.cmd("Harness report")
  await(function()
    return vim.fn.search("Add a farewell") > 0
  end, "the report")
  vim.cmd("close")

  require("harness").setup({ budget_usd = 0.0000001 })
  vim.cmd("Harness run")
  expect("# Run ended: stopped")
  expect("budget")

  require("harness").setup({ budget_usd = 100 })
  vim.cmd("Harness run")
  user.await_file("serving")
  vim.cmd("Harness pause")
  expect("# Paused")
  vim.cmd("Harness resume")
  expect("# Resumed")

  local runs = {}
  vim.api.nvim_create_autocmd("User", {
    pattern = "HarnessEvent",
    callback = function(fired)
      runs[fired.data.type] = fired.data.runId
    end,
  })
  vim.cmd("Harness pause")
  expect("# Paused")
  user.crash()
  user.will_choose("Carry on")
  vim.cmd("Harness run")
  expect("## Task 4")
  assert(runs.run_started == runs.run_paused, "it is the same run")
  vim.cmd("Harness stop")
  expect("# Run ended: stopped")
  vim.cmd("Harness pause")
  expect_note("no run is under way")
end

-- Ends with an agent in the middle of a command.
function scenarios.run()
  require("harness").setup({ attach = false })
  vim.cmd("Harness run")
  expect("## Task 1: Add a farewell")
  expect("— Task done")
  expect("Gate `node check.js` failed:")
  expect("## Task 4")
  user.await_file("serving")
  vim.cmd("Harness tasks")
  expect("2. [blocked]")
  expect("3. [held]")
  if vim.env.EDITOR_DIES then
    vim.uv.kill(vim.uv.os_getpid(), "sigkill")
  end
end

-- Ends with a run under way and an approval pending, for the next scenario.
function scenarios.leaves()
  vim.cmd("Harness run")
  user.await_file("serving")
  vim.cmd("Harness ask Explain this.")
  expect("— Finished · $")
  vim.cmd("Harness ask Check it twice.")
  expect("**Allow this?**")
end

function scenarios.returns()
  vim.cmd("Harness")
  user.see("## Task 4", "> Explain this.", "— Finished · $", "**Allow this?**")
  user.cut_relay()
  vim.cmd("Harness")
  expect("**Allow this?**")
  vim.cmd("Harness always")
  expect("It passed twice.")
  assert(select(2, user.shown():gsub("> Explain this", "")) == 1, "no event came twice")
  vim.cmd("Harness pause")
  expect("# Paused")
  vim.cmd("Harness stop")
  expect("# Run ended: stopped")
end

function scenarios.widens()
  require("harness").setup({ permission_mode = "accept_edits" })
  vim.cmd("Harness ask Explain this.")
  expect("— Finished")
end

function scenarios.is_warned()
  require("harness").setup({ permission_mode = "plan" })
  vim.cmd("Harness ask Trim the name before greeting.")
  expect("mode is accept_edits, not plan")
  expect("_Not sent:_\n> Trim")
  assert(not read("greet.js"):find("trim", 1, true))
  vim.cmd("Harness ask Trim the name before greeting.")
  expect("**Allow this?**")
end

function scenarios.at_work()
  vim.cmd("edit greet.js | Harness ask Trim the name before greeting.")
  expect("**Allow this?**")
  vim.cmd("Harness allow")
  expect("node check.js\n    Always")
  await(function()
    return vim.fn.getline(3):find("trim", 1, true) ~= nil
  end, "the edit in the file's buffer, while the turn goes on")
  vim.cmd("Harness allow")
  vim.cmd("Harness allow")
  expect_note("Harness: that request has been answered already")
  expect("— Finished")

  vim.cmd("Harness ask Count to thirty.")
  expect("**Allow this?**")
  vim.cmd("Harness allow")
  user.see("`\n\n    …\n    21\n    22\n", "    30\n\n**Allow this?**", "Counted.\n\n— Finished")
end

-- It follows at_work, when no host has the conversation open.
function scenarios.restarts()
  vim.cmd("Harness")
  expect("> Count to thirty.")
  vim.cmd("Harness ask Explain this.")
  expect("It greets")
  expect("— Finished")
  vim.cmd("Harness clear")
end

function scenarios.starts_afresh()
  vim.cmd("Harness ask Explain this.")
  expect("— Finished")
  assert(not user.shown():find("thirty"), user.shown())
end

function scenarios.beyond_chat()
  require("harness").setup({ agent = "harness", permission_mode = "plan" })
  assert(vim.deep_equal(vim.fn.getcompletion("Harness ask /perm", "cmdline"), { "/permissions" }))
  vim.cmd("Harness ask Think it through.")
  expect("First **tidy up**.\n\n**Carry out this plan?**")
  expect("— Finished")
  assert(vim.wo[vim.fn.bufwinid("harness://")].winbar:find("context %d+%%"), "the gauge")
  vim.cmd("Harness approve")
  expect("`edit` changes it first")
  vim.cmd("Harness edit echo $((6 * 7)); until test -e ~/go; do sleep 0.1; done; touch right")
  user.see("touch right`\n\n    42\n", "_Allowed as you edited it:_")
  vim.fn.writefile({}, vim.fs.normalize("~/go"))
  expect("— Finished · 1 file(s) changed")
  vim.cmd("Harness diff all")
  await(function()
    return vim.bo.filetype == "diff" and vim.fn.search("right") > 0
  end, "the diff")
  vim.cmd("close")

  user.will_choose("I approve")
  vim.fn.writefile({ "an edit of the user's" }, "right")
  vim.cmd("Harness rewind")
  expect_note("with :Harness rewind keep")
  vim.fn.writefile({}, "right")
  vim.cmd("Harness rewind")
  expect("went back to before turn 2")
  expect("1 file(s) were taken back")
  assert(vim.fn.filereadable("right") + vim.fn.filereadable("wrong") == 0)
  user.will_choose("low")
  vim.cmd("Harness effort")
  expect("the effort is low")
  vim.cmd("Harness rename Tidying")
  expect("The title is now: Tidying")
  vim.cmd("Harness fork")
  expect("# A copy of the conversation\n\n> Think it through.")
  vim.cmd("Harness ask /compact Explain this.")
  expect("shortened its context")
  expect("— Finished")
  vim.cmd("Harness clear")
  user.will_choose("Tidying (harness")
  vim.cmd("Harness history it through")
  expect("# Tidying\n\n> Think it through.")
  vim.cmd("Harness agent harness openai/gpt-5")
  expect("OPENAI_API_KEY")
end

function scenarios.earlier()
  user.will_choose("A long one")
  vim.cmd("Harness history")
  expect("`:Harness earlier`\n\n> echo word 6")
  expect("\nthe last word")
  vim.cmd("Harness earlier")
  user.see("`:Harness earlier`\n\n> echo word 2", "word 5\n\n\n— Finished\n\n> echo word 6")
  vim.cmd("Harness earlier")
  user.see("begins here._\n\n> MOCK:text inherited", "> MOCK:text paid", "word 1\n\n\n— Finished\n\n> echo word 2")
  vim.cmd("Harness earlier")
  expect_note("no earlier turns")

  local offered
  vim.ui.select = function(turns)
    offered = vim.tbl_map(function(turn)
      return turn.prompt:match("%w+ (%w+)")
    end, turns)
  end
  vim.cmd("Harness rewind")
  await(function()
    return offered
  end, "the turns")
  assert(table.concat(offered, " ") == "the word word word word paid", vim.inspect(offered))
end

function scenarios.more()
  require("harness").setup({ agent = "harness", permission_mode = "bypass" })
  vim.fn.mkdir(vim.fs.normalize("~/the library"))
  vim.cmd("Harness clear ~/the\\ library")
  vim.cmd("Harness ask Note it in the library.")
  expect("— Finished · 1 file(s) changed")

  vim.cmd("Harness ask List your steps.")
  user.see("- [>] Choose", "**Which ones?**")
  local choices = { 2, 1, 1 } -- Welsh, French, and that is all
  vim.ui.select = function(items, _, choose)
    choose(items[table.remove(choices, 1)])
  end
  vim.cmd("Harness answer")
  user.see("- [x] Choose", "Chosen.\n\n— Finished")
end

function scenarios.imports()
  user.will_choose("Of old")
  vim.cmd("Harness import claude")
  expect("> Of old\n\nHello from the model.")
  vim.cmd("Harness ask Explain this.")
  expect("— Finished")
end

function scenarios.workers()
  vim.cmd("Harness run")
  expect("# Run ended")
  for _, name in ipairs({ "one", "two" }) do
    local section = user.shown():match("## Task %d: " .. name .. " %(.-— Task")
    assert(section and section:find(("%s 1\n%s 2\n%s 3\n"):format(name, name, name), 1, true), user.shown())
    assert(not section:find("## Task", 2, true), user.shown())
  end
end

function scenarios.bookmark()
  local bookmark = require("harness.internal.bookmark")
  bookmark.write("/greeter", "s-1")
  assert(bookmark.read("/greeter") == "s-1" and bookmark.read("/other") == nil)
  local file = vim.fn.glob(vim.fn.stdpath("state") .. "/harness/*.json")
  vim.fn.writefile({ '{"version":1,"sessionId":"s-stored"}' }, file) -- the sample of version 1
  assert(bookmark.read("/greeter") == "s-stored")
end

function scenarios.health()
  local report = user.health()
  assert(report:find("OK harnessd") and report:find("OK claude") and report:find("0 of 4 tasks done"), report)

  -- A project can't supply the daemon, even through a relative folder on the PATH.
  vim.fn.writefile({ "#!/bin/sh" }, "own-harnessd")
  vim.fn.setfperm("own-harnessd", "rwx------")
  vim.env.PATH = ".:" .. vim.env.PATH
  require("harness").setup({ command = "own-harnessd" })
  vim.cmd("bwipeout")
  assert(user.health():find("make install"), "the health check says how to get the daemon")
  vim.cmd("Harness ask Hello")
  expect_note("make install")

  vim.fn.mkdir(vim.fs.normalize("~/.local/bin"), "p")
  vim.uv.fs_symlink(vim.fn.exepath("harnessd"), vim.fs.normalize("~/.local/bin/own-harnessd"))
  vim.cmd("Harness tasks")
  expect("1. [open]")
end

function scenarios.setup()
  for options, fault in pairs({
    [{ permissionMode = "plan" }] = "permissionMode is not an option. They are: agent, attach, budget_usd",
    [{ permission_mode = "readonly" }] = "must be one of: plan",
    [{ budget_usd = "5" }] = "must be a number",
    [{ budget_usd = 0 }] = "must be above 0",
  }) do
    local _, err = pcall(require("harness").setup, options)
    assert(err and err:find(fault, 1, true), fault)
  end
  for command, fault in pairs({
    asc = "There is no command asc. Try: agent, allow",
    ["run 1.5"] = "a number of iterations",
    ["mode yolo"] = "one of: plan",
    unblock = "a task's id",
    allow = "not waiting",
    undo = "no turn yet",
  }) do
    vim.cmd("Harness " .. command)
    expect_note(fault)
  end

  local help = vim.fn.readfile(vim.api.nvim_get_runtime_file("doc/harness.txt", false)[1])
  assert(loadstring(table.concat(help, "\n"):match("\n>lua\n(.-)\n<")))()
  vim.cmd("Harness ask Explain this.")
  expect("It greets")
end

scenarios[arg[1]]()
assert(#user.notes == 0, user.notes[1])
