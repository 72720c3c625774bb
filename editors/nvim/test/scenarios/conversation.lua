-- Talking to an agent, and answering it.
local user = require("user")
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

function scenarios.switch()
  vim.cmd("Harness agent shell")
  vim.cmd("Harness ask touch first; sleep 600")
  user.await_file("first")
  vim.fn.writefile({ "{}" }, "schema.json")
  vim.cmd("Harness json schema.json Name the languages.")
  expect_note("the agent is still at work: wait for it, or use :Harness stop")
  vim.cmd("Harness agent harness")
  vim.cmd("Harness ask Never mind.")
  expect("_Goes to harness after this turn:_\n> Never mind.")
  vim.cmd("Harness stop")
  expect("_Not sent:_\n> Never mind.")
  expect("— Stopped")

  vim.cmd("Harness agent shell")
  vim.cmd("Harness ask touch second; until test -e word; do sleep 0.1; done")
  user.await_file("second")
  vim.cmd("Harness ask echo $((6 * 7))")
  expect("_Goes after this turn:_\n> echo")
  vim.cmd("Harness agent harness")
  vim.cmd("Harness ask Explain this.")
  expect("_Goes to harness after this turn:_\n> Explain this.")
  vim.fn.writefile({}, "word")
  expect("42")
  expect("It greets")
  expect("— Finished")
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

return scenarios
