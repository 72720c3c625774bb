-- Working through the task list.
local user = require("user")
local await, expect, expect_note, read = user.await, user.expect, user.expect_note, user.read

local scenarios = {}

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

function scenarios.workers()
  vim.cmd("Harness run")
  expect("# Run ended")
  for _, name in ipairs({ "one", "two" }) do
    local section = user.shown():match("## Task %d: " .. name .. " %(.-— Task")
    assert(section and section:find(("%s 1\n%s 2\n%s 3\n"):format(name, name, name), 1, true), user.shown())
    assert(not section:find("## Task", 2, true), user.shown())
  end
end

return scenarios
