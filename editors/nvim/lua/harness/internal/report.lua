---Tells the user of a failure.
---@param message any
return function(message)
  vim.notify("Harness: " .. tostring(message), vim.log.levels.ERROR)
end
