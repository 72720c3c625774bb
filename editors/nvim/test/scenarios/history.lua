-- Going on with an earlier conversation, after a restart or a crash too.
local user = require("user")
local await, expect, expect_note, read = user.await, user.expect, user.expect_note, user.read

local scenarios = {}

function scenarios.crash()
  vim.cmd("Harness ask Take your time.")
  expect("Still thinking")
  user.crash()
  expect_note("harnessd ended")
  vim.cmd("Harness ask Explain this.")
  expect("— Stopped by a crash")
  expect("It greets")

  vim.cmd("Harness ask Check it twice.")
  expect("**Allow this?**")
  user.crash()
  expect_note("harnessd ended")
  vim.cmd("Harness ask Explain this.")
  expect("_Nobody answered, so it was not allowed._")
  expect("It greets")
  assert(not user.shown():find("Denied"), user.shown())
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

function scenarios.imports()
  user.will_choose("Of old")
  vim.cmd("Harness import claude")
  expect("> Of old\n\nHello from the model.")
  vim.cmd("Harness ask Explain this.")
  expect("— Finished")
end

function scenarios.bookmark()
  local bookmark = require("harness.internal.bookmark")
  bookmark.write("/greeter", "s-1")
  assert(bookmark.read("/greeter") == "s-1" and bookmark.read("/other") == nil)
  local file = vim.fn.glob(vim.fn.stdpath("state") .. "/harness/*.json")
  vim.fn.writefile({ '{"version":1,"sessionId":"s-stored"}' }, file) -- the sample of version 1
  assert(bookmark.read("/greeter") == "s-stored")
end

return scenarios
